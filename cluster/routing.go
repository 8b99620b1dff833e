package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"braid/engine"
	"braid/fsm"
	"braid/transport/peer"
)

const (
	// holdTime is how long a command waits for a leader. Some clients give up at 2 s.
	holdTime = 1800 * time.Millisecond
	// retryTime paces attempts that no change of leader has prompted.
	retryTime = 5 * time.Millisecond
)

// leaderOnly is the Reach of a forwarded request: its sender knows best where to go next.
const leaderOnly Reach = 255

// route says where a shard's requests go, for as long as its context lasts.
type route struct {
	leader peer.NodeID // empty if unknown
	term   uint64
	local  *shard // this node's replica, leading or not; nil if none
	ctx    context.Context
	end    context.CancelFunc
}

// Do carries out r's commands in order, waiting out an election. Others' may come between them. If
// it returns an error, that applies to every command beyond r.Replies.Len(). No command may block.
func (n *Node) Do(ctx context.Context, id ShardID, r *Request, reach Reach) error {
	return n.dispatch(ctx, &call{shard: id, request: r, reach: reach})
}

// Block carries out r's one command, which may wait for entries until timeout
// (0: for ever) or the end of ctx, and then gives ErrNothing. A delivery that is
// under way by then is still returned. parked is called once if the wait begins.
// After ErrNothing or ErrResharded, r holds the command with which to go on waiting.
func (n *Node) Block(ctx context.Context, id ShardID, r *Request, reach Reach, timeout time.Duration, parked func()) error {
	c := &call{shard: id, request: r, reach: reach}
	if timeout > 0 {
		c.deadline = time.Now().Add(timeout)
	}
	c.parked = func(pinned [][]byte) {
		if c.pinned == nil {
			parked()
		}
		c.pinned, c.giveUp = pinned, time.Time{}
	}
	err := n.dispatch(ctx, c)
	if errors.Is(err, ErrNothing) {
		c.pin()
	}
	return err
}

// call is a request on its way to a leader.
type call struct {
	shard   ShardID
	request *Request
	reach   Reach
	term    uint64    // if not 0, the only term in which it may be served
	giveUp  time.Time // on finding a leader

	// For a command that may block:
	parked   func(pinned [][]byte)
	pinned   [][]byte // what to send to the next leader, so that "$" keeps its meaning
	deadline time.Time
}

func (n *Node) dispatch(ctx context.Context, c *call) error {
	for {
		topology, err := n.AwaitTopology(ctx)
		if err != nil {
			return err
		}
		info := topology.byID[c.shard]
		switch {
		case info == nil && c.reach == leaderOnly:
			return errNotLeader
		case info == nil:
			return ErrUnavailable
		case !c.request.expects(info.Slots) && c.reach != leaderOnly:
			return ErrResharded
		}
		switch route := info.route; {
		case route.leader == n.id && route.local != nil:
			err = n.serveHere(ctx, c, route.local)
		case c.reach == leaderOnly:
			return errNotLeader
		case route.leader == "" || route.leader == n.id:
			err = errNotLeader
		case c.reach == Local:
			return &MovedError{Leader: info.Leader}
		default:
			err = n.forward(ctx, c, route)
		}
		if !errors.Is(err, errNotLeader) || c.reach == leaderOnly {
			return err
		}
		if err := n.hold(ctx, c, info.route); err != nil {
			if errors.Is(err, ErrUnavailable) && c.reach == Local {
				return n.refuse(c.shard)
			}
			return err
		}
	}
}

// refuse ends a request that found no leader. If the shard's other replicas have all
// fallen silent, this node is probably cut off from a leader that clients can reach.
// It sends them there, since go-redis looks for a new leader only after MOVED.
func (n *Node) refuse(id ShardID) error {
	p := n.layout().placementOf(id)
	others := slices.DeleteFunc(slices.Clone(n.Topology().Nodes), func(node NodeInfo) bool { return node.ID == n.id || !p.includes(node.ID) })
	if len(others) < 2 || slices.ContainsFunc(others, func(node NodeInfo) bool { return !n.reports.isSilent(node.ID) }) {
		return ErrUnavailable
	}
	return &MovedError{Leader: others[rand.N(len(others))]}
}

func (n *Node) serveHere(ctx context.Context, c *call, s *shard) error {
	switch {
	case c.parked != nil:
		return s.block(ctx, c.request, c.term, c.deadline, c.parked)
	case c.request.Size() < fsm.LargeBytes:
		return s.serve(ctx, c.request, c.term)
	case c.reach != leaderOnly: // a forwarded request has the turn already
		if !n.large.take(ctx) {
			return errNotLeader
		}
		defer n.large.pass()
	}
	return s.serveLarge(ctx, c.request, c.term)
}

// pin puts the command that was parked, if one was, in place of the client's.
func (c *call) pin() {
	if c.pinned == nil {
		return
	}
	if command, err := engine.ResolveLogged(c.pinned); err == nil {
		r, slotCount := c.request, c.request.slotCount
		r.Reset(r.Replies.Proto())
		r.Add(command, c.pinned)
		r.slotCount = slotCount
	}
}

// hold waits until it is worth trying c again.
func (n *Node) hold(ctx context.Context, c *call, route *route) error {
	if c.giveUp.IsZero() {
		c.giveUp = time.Now().Add(cmp.Or(n.config.HoldTime, holdTime))
	}
	c.pin()
	pause := retryTime
	if route.leader == "" {
		pause = time.Until(c.giveUp)
	}
	select {
	case <-route.ctx.Done():
	case <-time.After(pause):
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil && c.parked != nil:
		return ErrNothing
	case ctx.Err() != nil || n.ctx.Err() != nil || time.Now().After(c.giveUp):
		return ErrUnavailable
	}
	return nil
}
