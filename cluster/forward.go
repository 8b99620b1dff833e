package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"braid/engine/reply"
	"braid/fsm"
	"braid/transport/peer"
)

// handoverGrace is how long a former leader has to answer what was forwarded to it.
const handoverGrace = 300 * time.Millisecond

// framePool holds the buffers of forwarded requests and their results.
var framePool = sync.Pool{New: func() any { return new(frameBuffer) }}

type frameBuffer struct{ bytes []byte }

func (f *frameBuffer) release() {
	const maxPooledBytes = 1 << 20
	if cap(f.bytes) <= maxPooledBytes {
		framePool.Put(f)
	}
}

func (f *frameBuffer) receive(conn *peer.Conn) (err error) {
	f.bytes, err = conn.Receive(f.bytes)
	if err == nil && len(f.bytes) == 0 {
		return errBadFrame
	}
	return err
}

// forward has the route's leader carry out c. Each request has a connection to itself.
func (n *Node) forward(ctx context.Context, c *call, route *route) error {
	conn, err := n.network.Get(route.ctx, route.leader, peer.Forward)
	if err != nil {
		return errNotLeader
	}
	head := forwardHead{shard: c.shard, proto: c.request.Replies.Proto(), term: route.term, blocks: c.parked != nil, slotCount: c.request.slotCount}
	if !c.deadline.IsZero() {
		head.timeout = max(time.Until(c.deadline), 1)
	}
	if c.request.mayWrite && route.local != nil {
		head.token = route.local.receipts.issue()
		defer route.local.receipts.drop(head.token)
	}

	answered, mayWrite := make(chan struct{}), c.request.mayWrite
	keepWaiting := context.AfterFunc(route.ctx, func() {
		if !mayWrite || n.awaitLoss(head.shard, route.term, answered) {
			_ = conn.SetDeadline(time.Now().Add(handoverGrace))
		}
	})
	result, err := exchange(ctx, conn, head, c)
	close(answered)
	reusable := keepWaiting()
	if err == nil {
		result.attach(conn, func(clean bool) {
			if clean && reusable {
				n.network.Put(conn)
			} else {
				_ = conn.Close()
			}
		})
		return result.err
	}
	_ = conn.Close()
	c.request.dropReplies()
	if !c.request.mayWrite || head.token != 0 && route.local.receipts.neverApplied(n.ctx, head.token, route.term) {
		return errNotLeader
	}
	return ErrOutcomeUnknown
}

// awaitLoss reports whether the leader of term is gone before it has answered.
// One that falls silent for a moment keeps its term, and will still answer.
func (n *Node) awaitLoss(id ShardID, term uint64, answered <-chan struct{}) bool {
	for n.ctx.Err() == nil {
		current := n.Topology().byID[id].route
		if current.term != term {
			break
		}
		var silence <-chan time.Time
		if current.leader == "" {
			silence = time.After(holdTime)
		}
		select {
		case <-answered:
			return false
		case <-silence:
			return true
		case <-current.ctx.Done():
		}
	}
	return true
}

// exchange sends c and reads its result. A blocking request is followed by one
// release frame: early to cancel it, or else once it has been answered.
func exchange(ctx context.Context, conn *peer.Conn, head forwardHead, c *call) (*forwardResult, error) {
	if err := conn.Send(head.encode(), c.request.commands.Bytes()); err != nil {
		return nil, err
	}
	if head.blocks {
		// A failed send shows as a failed receive, or as a closed connection in the pool.
		release := sync.OnceFunc(func() { _ = conn.Send([]byte{frameRelease}) })
		defer context.AfterFunc(ctx, release)()
		defer release()
	}
	frame := framePool.Get().(*frameBuffer)
	defer frame.release()
	for {
		if err := frame.receive(conn); err != nil {
			return nil, err
		}
		if frame.bytes[0] != frameParked || !head.blocks {
			return decodeResult(frame.bytes, c.request)
		}
		pinned, err := decodeParked(frame.bytes)
		if err != nil {
			return nil, err
		}
		c.parked(pinned)
	}
}

// serveForwarded carries out the requests that another node forwards on conn.
func (n *Node) serveForwarded(conn *peer.Conn) {
	var r Request
	for {
		// No buffer is held while the connection idles in the other node's pool.
		frame, hasTurn, err := n.receiveForwarded(conn)
		if err != nil {
			return
		}
		head, err := decodeForward(frame, &r)
		if hasTurn && (err != nil || head.blocks) {
			n.large.pass()
		}
		if err == nil {
			err = n.answerForwarded(conn, head, &r, hasTurn)
		}
		r.commands = fsm.Commands{}
		r.Reset(reply.None)
		if err != nil {
			return
		}
	}
}

func (n *Node) answerForwarded(conn *peer.Conn, head forwardHead, r *Request, hasTurn bool) error {
	c := &call{shard: head.shard, request: r, reach: leaderOnly, term: head.term}
	if !head.blocks {
		result := n.dispatch(n.ctx, c)
		if hasTurn {
			n.large.pass()
		}
		return sendResult(conn, r, result)
	}
	ctx, cancel := context.WithCancel(n.ctx)
	released := make(chan error, 1)
	go func() {
		defer cancel()
		_, err := conn.Receive(nil)
		released <- err
	}()
	if head.timeout > 0 {
		c.deadline = time.Now().Add(head.timeout)
	}
	waited := false
	c.parked = func(pinned [][]byte) {
		waited = true
		_ = conn.Send(encodeParked(pinned)) // a failed send shows as a failed receive, which cancels the wait
	}
	result := n.dispatch(ctx, c)
	if errors.Is(result, ErrNothing) && n.ctx.Err() != nil {
		result = errNotLeader
	}
	if waited {
		// The turn lasts until the other node has the result, which paces that node too.
		defer forwardedTurns.take()()
	}
	if err := sendResult(conn, r, result); err != nil {
		return err
	}
	return <-released
}
