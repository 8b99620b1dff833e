package engine

import (
	"runtime"

	"braid/engine/reply"
	"braid/engine/store"
)

// pieceTurns limits how many pieces of long replies are being made at once. Hundreds of
// runnable goroutines would otherwise keep heartbeats waiting for long enough to cause an election.
var pieceTurns = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

func inPieceTurn(makePiece func()) {
	pieceTurns <- struct{}{}
	defer func() { <-pieceTurns }()
	makePiece()
}

// pieceWriter writes the next part of a reply, and reports whether more follows.
// It may run off the engine's lock, so it owns whatever it uses.
type pieceWriter func(r *store.Reader, w *reply.Writer) (more bool)

// deferredPieces is a reply.Source that reads a snapshot.
type deferredPieces struct {
	*store.Snapshot
	next pieceWriter
}

func (d deferredPieces) Next(w *reply.Writer) (more bool, err error) {
	inPieceTurn(func() {
		err = readSnapshot(d.Snapshot, func(r *store.Reader) { more = d.next(r, w) })
	})
	return more, err
}

// deferPieces has the rest of the reply written later, from the store as it is now.
func (c *call) deferPieces(next pieceWriter) {
	c.w.Defer(deferredPieces{c.store.Snapshot(), next})
}

// replyInPieces writes about totalBytes from the store: at once if the reply has room, and else later.
func (c *call) replyInPieces(totalBytes int64, next pieceWriter) {
	switch {
	case c.w.Discards():
	case int64(c.w.Size())+totalBytes > pieceBytes:
		c.deferredBytes += totalBytes
		c.deferPieces(next)
	default:
		for next(&c.store.Reader, c.w) {
		}
	}
}

// cloneArgs copies arguments that must outlive their command.
func cloneArgs(args [][]byte) [][]byte {
	clones := make([][]byte, len(args))
	for i, arg := range args {
		clones[i] = append([]byte{}, arg...)
	}
	return clones
}
