package resp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"

	"braid/engine/reply"
)

var errBadReply = errors.New("a shard's reply has an unexpected shape")

// replyReader takes a shard's reply apart as it is produced, so that replies of
// any length can be merged. Its first error sticks, and must end the connection.
type replyReader struct {
	in    *bufio.Reader
	next  func() ([]byte, bool)
	close func()
	piece []byte
	err   error
}

// readReply starts on a run's first reply. The caller must close the reader.
func readReply(from *run) *replyReader {
	r := new(replyReader)
	r.next, r.close = iter.Pull(func(yield func([]byte) bool) {
		r.note(from.Replies.Emit(0, 1, func(piece []byte) error {
			if !yield(piece) {
				return io.ErrClosedPipe
			}
			return nil
		}))
	})
	r.in = bufio.NewReaderSize(r, 256)
	return r
}

func (r *replyReader) note(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *replyReader) Read(p []byte) (int, error) {
	if !r.more() {
		return 0, errBadReply
	}
	n := copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}

func (r *replyReader) more() (ok bool) {
	for len(r.piece) == 0 {
		if r.piece, ok = r.next(); !ok {
			return false
		}
	}
	return true
}

// header is the first line of a value.
type header struct {
	line []byte
	kind byte
	n    int // its number, if it has one: a length, a count or the integer itself
}

func parseHeader(line []byte) header {
	if len(line) == 0 {
		return header{}
	}
	n, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	return header{line, line[0], n}
}

// headerOf returns the first line of a run's first reply, unless that line is deferred, as that of KEYS is.
func headerOf(from *run) header { return headerAt(from, 0) }

func headerAt(from *run, reply int) header {
	head, _ := from.Replies.Head(reply)
	return parseHeader(head[:bytes.IndexByte(head, '\n')+1])
}

func (h header) isError() bool { return h.kind == '-' }

func (h header) asError() replyError { return replyError(bytes.TrimSuffix(h.line[1:], []byte("\r\n"))) }

func (h header) isNil() bool { return h.kind == '_' || h.n < 0 && (h.kind == '*' || h.kind == '$') }

func (r *replyReader) header() header {
	line, err := r.in.ReadBytes('\n')
	if r.note(err); r.err != nil {
		return header{}
	}
	return parseHeader(line)
}

// bulk reads a string that is known to be of modest size.
func (r *replyReader) bulk() []byte {
	text := make([]byte, max(r.header().n, 0)+len("\r\n"))
	_, err := io.ReadFull(r.in, text)
	r.note(err)
	return text[:len(text)-len("\r\n")]
}

// copyValues passes the next count values to emit, with all that they contain.
func (r *replyReader) copyValues(count int, emit func([]byte) error) error {
	for ; count > 0 && r.err == nil; count-- {
		h := r.header()
		r.note(emit(h.line))
		switch {
		case h.isNil():
		case h.kind == '*' || h.kind == '~':
			count += h.n
		case h.kind == '%':
			count += 2 * h.n
		case h.kind == '$' || h.kind == '=':
			r.copyBytes(h.n+len("\r\n"), emit)
		}
	}
	return r.err
}

func (r *replyReader) copyBytes(size int, emit func([]byte) error) {
	buffered, _ := r.in.Peek(min(size, r.in.Buffered()))
	r.note(emit(buffered))
	_, _ = r.in.Discard(len(buffered))
	for size -= len(buffered); size > 0 && r.err == nil; {
		if !r.more() {
			r.note(errBadReply)
			return
		}
		n := min(size, len(r.piece))
		r.note(emit(r.piece[:n]))
		r.piece, size = r.piece[n:], size-n
	}
}

// copyRest passes everything that is left to emit.
func (r *replyReader) copyRest(emit func([]byte) error) error {
	r.copyBytes(r.in.Buffered(), emit)
	for r.err == nil && r.more() {
		r.copyBytes(len(r.piece), emit)
	}
	return r.err
}

// writeWith puts a fragment of a reply straight into the output. The batch must have been committed.
func (c *conn) writeWith(build func(w *reply.Writer)) error {
	var w reply.Writer
	w.Reset(c.proto)
	build(&w)
	w.End()
	return w.Emit(0, 1, c.emit)
}
