package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"braid/transport/peer"
)

// controlRequest is a question from one node to another. One field is set.
type controlRequest struct {
	Report  *reportQuery `json:",omitempty"`
	Admit   *namedNode   `json:",omitempty"`
	Remove  []string     `json:",omitempty"`
	Compare *ShardID     `json:",omitempty"`
	Digest  *digestQuery `json:",omitempty"`
	Rebuild *digestQuery `json:",omitempty"`
	Traffic bool         `json:",omitempty"`
	Census  bool         `json:",omitempty"`
}

type controlReply struct {
	Error      string         `json:",omitempty"`
	Report     *report        `json:",omitempty"`
	Admission  *admission     `json:",omitempty"`
	Removal    *Removal       `json:",omitempty"`
	Comparison *ShardDigests  `json:",omitempty"`
	Digest     *digest        `json:",omitempty"`
	Traffic    *trafficReport `json:",omitempty"`
	Census     []ShardCensus  `json:",omitempty"`
}

func (n *Node) serveControl(conn *peer.Conn) {
	for {
		if respond(conn, func(q controlRequest) controlReply { return n.answerControl(n.ctx, q) }) != nil {
			return
		}
	}
}

func (n *Node) answerControl(ctx context.Context, q controlRequest) (answer controlReply) {
	var err error
	switch {
	case q.Report != nil:
		answer.Report = n.report(*q.Report)
	case q.Admit != nil:
		answer.Admission = n.admit(*q.Admit)
	case q.Remove != nil:
		answer.Removal, err = n.remove(ctx, q.Remove)
	case q.Compare != nil:
		answer.Comparison, err = n.compareReplicas(ctx, *q.Compare)
	case q.Digest != nil:
		answer.Digest, err = n.takeDigest(ctx, *q.Digest)
	case q.Rebuild != nil:
		err = n.rebuildDivergent(*q.Rebuild)
	case q.Traffic:
		answer.Traffic = n.traffic.report()
	case q.Census:
		answer.Census = n.surveyLed()
	default:
		err = errors.New("unknown request")
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

// control asks a node, which may be this one.
func (n *Node) control(ctx context.Context, node peer.NodeID, q controlRequest) (answer controlReply, err error) {
	if node == n.id {
		answer = n.answerControl(ctx, q)
	} else {
		conn, err := n.network.Get(ctx, node, peer.Control)
		if err != nil {
			return answer, err
		}
		if answer, err = ask[controlReply](ctx, conn, q); err != nil {
			return answer, err
		}
		n.network.Put(conn)
	}
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

// askAll returns the answer of each node, this one included. That of one that cannot be reached is empty.
func (n *Node) askAll(ctx context.Context, q controlRequest) []controlReply {
	const patience = 3 * time.Second
	if n.Topology() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes := n.layout().Nodes
	answers := make([]controlReply, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		if n.reports.isSilent(node.ID) {
			continue
		}
		all.Go(func() {
			if answer, err := n.control(ctx, node.ID, q); err == nil {
				answers[i] = answer
			}
		})
	}
	all.Wait()
	return answers
}

// ask sends a question as JSON and reads the answer. A failure closes conn.
func ask[Answer, Question any](ctx context.Context, conn *peer.Conn, question Question) (answer Answer, err error) {
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = sendJSON(conn, question); err == nil {
		answer, err = receiveJSON[Answer](conn)
	}
	if !keep() {
		return answer, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return answer, err
}

func respond[Question, Answer any](conn *peer.Conn, answer func(Question) Answer) error {
	question, err := receiveJSON[Question](conn)
	if err != nil {
		return err
	}
	return sendJSON(conn, answer(question))
}

func sendJSON[T any](conn *peer.Conn, value T) error {
	frame, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return conn.Send(frame)
}

func receiveJSON[T any](conn *peer.Conn) (value T, err error) {
	frame, err := conn.Receive(nil)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(frame, &value)
}
