package engine

import (
	"iter"
	"time"

	"braid/engine/reply"
	"braid/engine/store"
	"braid/engine/stream"
)

// writeID writes an ID as a bulk string.
func writeID(w *reply.Writer, id stream.ID) {
	if !w.Discards() {
		var scratch [idReplyBytes]byte
		w.Raw(frameID(&scratch, 0, id))
	}
}

// writeEntry starts an array of n items, of which the entry's ID and fields are the first two.
func writeEntry(w *reply.Writer, n byte, e stream.Entry) {
	if !w.Discards() {
		var scratch [idReplyBytes]byte
		w.Raw(frameID(&scratch, n, e.ID))
		w.Raw(e.Fields)
	}
}

const (
	idHeadBytes  = len("*2\r\n$41\r\n")
	idReplyBytes = idHeadBytes + stream.MaxIDTextBytes + len("\r\n")
)

// frameID encodes id as a bulk string, after the header of an array of n items if n is 1 to 9.
// It fills in the headers backwards, once the text's length is known.
func frameID(scratch *[idReplyBytes]byte, n byte, id stream.ID) []byte {
	framed := append(id.Append(scratch[:idHeadBytes]), '\r', '\n')
	length, at := byte(len(framed)-idHeadBytes-2), idHeadBytes-4
	scratch[at+1], scratch[at+2], scratch[at+3] = '0'+length%10, '\r', '\n'
	if length >= 10 {
		scratch[at] = '0' + length/10
		at--
	}
	scratch[at] = '$'
	if n > 0 {
		at -= 4
		scratch[at], scratch[at+1], scratch[at+2], scratch[at+3] = '*', '0'+n, '\r', '\n'
	}
	return framed[at:]
}

// replyBytes is about what an entry adds to a reply. It does not depend on the protocol.
func replyBytes(fields []byte) int { return idReplyBytes + len(fields) }

// A description writes a read's reply from a stream, of any length. It owns
// whatever else it uses, and asks out.more after each item of a list.
type description func(s *stream.Stream, out *output)

// output is where a description writes: first into the reply itself, and if that
// grows too long, once more from the start, piece by piece from a snapshot.
type output struct {
	*reply.Writer
	limitBytes    int
	expectedBytes int
	endPiece      func(struct{}) bool // nil in the first attempt
	stopped       bool
	isReplay      bool
}

// more reports whether the description should go on.
func (out *output) more() bool {
	if !out.stopped && out.Size() > out.limitBytes {
		out.stopped = out.endPiece == nil || !out.endPiece(struct{}{})
	}
	return !out.stopped
}

// expect is more for a description that knows how much it is about to write, and saves a vain attempt.
func (out *output) expect(bytes int) bool {
	if out.endPiece == nil && out.Size()+bytes > out.limitBytes {
		out.stopped, out.expectedBytes = true, bytes
	}
	return !out.stopped
}

// roughBytes is about the size of so many of a stream's entries.
func roughBytes(s *stream.Stream, entries int) int {
	return entries * (s.RoughBytes() / max(s.Len(), 1))
}

// entries writes the array of the entries of ranks lo to hi-1.
func (out *output) entries(s *stream.Stream, lo, hi int, direction store.Direction) {
	out.Array(hi - lo)
	if hi == lo || !out.expect(roughBytes(s, hi-lo)) {
		return
	}
	write := func(e stream.Entry) bool {
		writeEntry(out.Writer, 2, e)
		return out.more()
	}
	if direction == store.Ascending {
		s.Ascend(lo, hi)(write)
	} else {
		s.Descend(lo, hi)(write)
	}
}

// describe adds describe's text to the reply, deferring it if it is long or the writer is full.
func (c *call) describe(s *streamValue, describe description) {
	const smallBytes = 4 << 10 // not worth a snapshot, however much the writer holds
	start := c.w.Mark()
	out := output{Writer: c.w, limitBytes: max(pieceBytes, c.w.Size()+smallBytes)}
	if describe(&s.Stream, &out); !out.stopped {
		return
	}
	c.deferredBytes += int64(out.expectedBytes)
	c.w.Rewind(start)
	if s.cache != nil && s.cache.unsaved {
		c.saveAll(s.object)
		s.cache.unsaved = false
	}
	c.save(s.object)
	c.w.Defer(&frozenStream{snapshot: c.store.Snapshot(), head: object{name: s.object.name, slot: s.object.slot}, describe: describe, replays: c.replays})
}

// frozenStream runs a description as a coroutine, over a stream in a snapshot.
// It is that stream's stream.Store, of which reads use Load and Records alone.
type frozenStream struct {
	stream.Store
	snapshot *store.Snapshot
	head     object
	describe description
	replays  *replayPace

	out       output
	resume    func() (struct{}, bool)
	stop      func()
	pages     map[stream.Key]stream.Page
	pageBytes int
}

func (f *frozenStream) Next(w *reply.Writer) (more bool, err error) {
	defer catch(&err)
	const sourcePieceBytes = 64 << 10
	if f.resume == nil {
		f.resume, f.stop = iter.Pull(f.run)
	}
	w.Grow(sourcePieceBytes + sourcePieceBytes/8)
	f.out.Writer, f.out.limitBytes = w, w.Size()+sourcePieceBytes
	start := time.Now()
	inPieceTurn(func() { _, more = f.resume() })
	if f.out.isReplay {
		time.Sleep(f.replays.restAfter(start, time.Now()))
	}
	return more, nil
}

func (f *frozenStream) run(endPiece func(struct{}) bool) {
	var s stream.Stream
	must(readSnapshot(f.snapshot, func(r *store.Reader) {
		_, err := r.Get(appendRecordKey(nil, addressOf(f.head.key()), f.head.key()), func(record []byte) {
			d := decoder(record)
			if len(f.head.name) > maxWholeNameBytes {
				d.bytes()
			}
			f.head.decodeHead(&d)
			must(s.Decode(f, d))
		})
		must(err)
	}))
	f.out.endPiece, f.pages = endPiece, map[stream.Key]stream.Page{}
	f.describe(&s, &f.out)
}

func (f *frozenStream) Load(key stream.Key, decode func([]byte) (stream.Page, error)) stream.Page {
	page := f.pages[key]
	if page == nil {
		if f.pageBytes > pieceBytes {
			clear(f.pages)
			f.pageBytes = 0
		}
		must(readSnapshot(f.snapshot, func(r *store.Reader) { page = readStreamPage(f.head.recordReader(r), key, decode) }))
		f.pages[key] = page
		f.pageBytes += page.MemoryBytes()
	}
	return page
}

func (f *frozenStream) Close() {
	if f.stop != nil {
		f.stop()
	}
	f.snapshot.Close()
}
