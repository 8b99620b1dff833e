package reply

// Source is a part of a reply that is too long to build at once.
type Source interface {
	// Next writes the next piece, of modest size, and reports whether more follow.
	// It calls neither End nor Defer.
	Next(w *Writer) (more bool, err error)
	// Close releases the source. It is called once, whether or not the source was read.
	Close()
}

type deferral struct {
	at     int
	source Source // nil once read
}

func (d *deferral) close() {
	if d.source != nil {
		d.source.Close()
		d.source = nil
	}
}

// Defer splices source in at the current position. w owns it from here on.
func (w *Writer) Defer(source Source) {
	if w.Discards() {
		source.Close()
		return
	}
	w.deferred = append(w.deferred, deferral{len(w.buf), source})
}

func (w *Writer) start(reply int) Mark {
	if reply == 0 {
		return Mark{}
	}
	return w.ends[reply-1]
}

// Head returns the bytes of one reply up to its first deferred part, and whether that is all of it.
func (w *Writer) Head(reply int) (encoded []byte, whole bool) {
	from, to := w.start(reply), w.ends[reply]
	if from.deferred == to.deferred {
		return w.buf[from.bytes:to.bytes], true
	}
	return w.buf[from.bytes:w.deferred[from.deferred].at], false
}

// Walk visits replies first to end-1 in order: held bytes go to text, and each
// deferred part to source, which must call Drain or close it. A reply with
// deferred parts can be walked once.
func (w *Writer) Walk(first, end int, text func([]byte) error, source func(Source) error) error {
	from, to := w.start(first), w.start(end)
	at := from.bytes
	for i := from.deferred; i < to.deferred; i++ {
		d := &w.deferred[i]
		if err := text(w.buf[at:d.at]); err != nil {
			return err
		}
		taken := d.source
		at, d.source = d.at, nil
		if err := source(taken); err != nil {
			return err
		}
	}
	return text(w.buf[at:to.bytes])
}

// Emit passes the bytes of replies first to end-1 to emit, which must not keep
// them. After an error the output ends mid-reply, so the connection must close.
func (w *Writer) Emit(first, end int, emit func([]byte) error) error {
	return w.Walk(first, end, emit, func(s Source) error { return Drain(s, w.proto, emit) })
}

// Drain passes each piece of source to emit, and closes source.
func Drain(source Source, proto Proto, emit func([]byte) error) error {
	defer source.Close()
	piece := Writer{proto: proto}
	for {
		piece.buf = piece.buf[:0]
		more, err := source.Next(&piece)
		if err == nil {
			err = emit(piece.buf)
		}
		if err != nil || !more {
			return err
		}
	}
}
