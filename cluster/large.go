package cluster

import (
	"context"
	"runtime"
	"time"

	"braid/fsm"
	"braid/transport/peer"
)

// largeTransferTime is how long a peer may hold the turn while it sends a large request.
const largeTransferTime = 30 * time.Second

// largeTurn is held by the one large request that a node is carrying out, whichever
// node it came through. On its way to disk a request is in memory several times over.
type largeTurn chan struct{}

func (t largeTurn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t largeTurn) pass() { <-t }

// serveLarge keeps the turn until the request's copies are gone.
func (s *shard) serveLarge(ctx context.Context, r *Request, term uint64) error {
	err := s.serve(ctx, r, term)
	if err == nil && r.logged {
		_ = s.store.Sync() // a store that fails reports that itself
		runtime.GC()
	}
	return err
}

// receiveForwarded leaves a large request in the socket until it has the turn, and then reports that it holds it.
func (n *Node) receiveForwarded(conn *peer.Conn) (frame []byte, hasTurn bool, err error) {
	size, err := conn.NextSize()
	if err != nil || size < fsm.LargeBytes {
		frame, err = conn.Receive(nil)
		return frame, false, err
	}
	if !n.large.take(n.ctx) {
		return nil, false, errClosed
	}
	// If the connection is closed, Receive says so.
	_ = conn.SetReadDeadline(time.Now().Add(largeTransferTime))
	if frame, err = conn.Receive(nil); err != nil {
		n.large.pass()
		return nil, false, err
	}
	_ = conn.SetReadDeadline(time.Time{})
	return frame, true, nil
}
