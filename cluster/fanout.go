package cluster

import (
	"bytes"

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
		w.request.Replies.Defer(&sharedReply{encoded})
		w.request.Replies.End()
	}
	return found
}

// sharedReply is a reply.Source over bytes that others read too.
type sharedReply struct{ rest []byte }

func (r *sharedReply) Next(w *reply.Writer) (more bool, err error) {
	size := min(len(r.rest), sharedPieceBytes)
	w.Raw(r.rest[:size])
	r.rest = r.rest[size:]
	return len(r.rest) > 0, nil
}

func (*sharedReply) Close() {}
