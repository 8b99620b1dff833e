package cluster

import (
	"bytes"
	"runtime"
	"time"

	"braid/engine/reply"
	"braid/fsm"
)

const (
	// minSharedBytes is the reply that is worth sharing, and sharedPieceBytes how much of it a reader copies at a time.
	minSharedBytes   = 4 << 10
	sharedPieceBytes = 8 << 10
)

// fanOut holds the long replies that one signal has produced, by protocol and command. Plain
// readers that wait with the same command get the same reply, so thousands can share one copy.
type fanOut map[string][]byte

func fanOutKey(w *waiter) string {
	return string(fsm.AppendCommand([]byte{byte(w.request.Replies.Proto())}, w.wait.Args))
}

// offer notes the reply that w has just been given.
func (f *fanOut) offer(w *waiter) {
	if w.readsGroup() || w.request.Replies.Size() < minSharedBytes {
		return
	}
	if encoded, whole := w.request.Replies.Head(0); whole {
		if *f == nil {
			*f = fanOut{}
		}
		(*f)[fanOutKey(w)] = bytes.Clone(encoded)
	}
}

// serve gives w a reply that was offered, if one fits.
func (f fanOut) serve(w *waiter) bool {
	if len(f) == 0 {
		return false
	}
	encoded, found := f[fanOutKey(w)]
	if found {
		w.request.Replies.Defer(&sharedReply{rest: encoded})
		w.request.Replies.End()
	}
	return found
}

// pacer lets woken readers go on a few at a time, since thousands of busy goroutines starve heartbeats.
type pacer chan struct{}

// A turn lapses after turnTime, so that a stalled client holds up nobody.
const turnTime = 10 * time.Millisecond

// A forwarded reader may need a turn of each, so the second has more.
var forwardedTurns, sharedTurns = make(pacer, 8), make(pacer, 16)

func (p pacer) take() (end func()) {
	p <- struct{}{}
	// Readers that wake each other in a chain keep the processors from Go's global queue, where
	// whatever the network has woken waits. This sends each to the back of that queue.
	runtime.Gosched()
	lapse := time.AfterFunc(turnTime, func() { <-p })
	return func() {
		if lapse.Stop() {
			<-p
		}
	}
}

// sharedReply is a reply.Source over bytes that others read too.
type sharedReply struct {
	rest    []byte
	endTurn func() // nil before the first piece
}

func (r *sharedReply) Next(w *reply.Writer) (more bool, err error) {
	if r.endTurn == nil {
		r.endTurn = sharedTurns.take()
	}
	size := min(len(r.rest), sharedPieceBytes)
	w.Raw(r.rest[:size])
	r.rest = r.rest[size:]
	return len(r.rest) > 0, nil
}

func (r *sharedReply) Close() {
	if r.endTurn != nil {
		r.endTurn()
	}
}
