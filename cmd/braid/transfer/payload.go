package transfer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"braid/engine/dump"
	"braid/engine/stream"
)

// maxPayloadBytes bounds the streams that are asked for with DUMP, which stalls the source and copies the stream in its memory.
const maxPayloadBytes = 128 << 20

// incomplete says why a stream goes without its idempotence records and the order of its released rows.
type incomplete string

func (i incomplete) Error() string { return string(i) }

const errUnknownPayload incomplete = "its DUMP has an unknown format"

// readHidden adds what only DUMP shows: idempotence records, and the order in which XNACK released rows.
// After an incomplete error the stream is whole but for those.
func (k keyReader) readHidden(h hidden, v dump.Visitor) (err error) {
	if h.tokens > 0 || h.mostReleased > 1 {
		err = k.readPayload(v)
	}
	if _, goesOn := errors.AsType[incomplete](err); h.added > 0 && (err == nil || goesOn) {
		if err := v.TokenCounts(h.added, h.copies); err != nil {
			return err
		}
	}
	return err
}

func (k keyReader) readPayload(v dump.Visitor) error {
	var payload value
	size, err := k.do("MEMORY", "USAGE", k.name)
	if size.int() > maxPayloadBytes {
		return incomplete("it takes more than 128 MiB")
	}
	if err == nil {
		if err := k.server.payloads.Acquire(k.ctx, size.int()); err != nil {
			return err
		}
		defer k.server.payloads.Release(size.int())
		payload, err = k.do("DUMP", k.name)
	}
	switch {
	case isRefusal(err, "ERR", "NOPERM"):
		return incomplete(fmt.Sprintf("the source refuses MEMORY USAGE or DUMP: %.60s", err))
	case err != nil:
		return err
	case !payload.exists():
		return errChanged
	}
	// A dry run first, so that nothing is taken from a payload that is misread.
	if err := decodePayload(payload.text(), &dump.Encoder{Emit: func(dump.Piece) error { return nil }}); err != nil {
		return err
	}
	return decodePayload(payload.text(), v)
}

// The types that Redis 8.6 and 8.8 give a stream. The second adds the lists of released rows.
const streamWithTokens, streamWithReleases = 26, 27

// decodePayload visits the released rows and the idempotence records in a stream's DUMP.
func decodePayload(payload string, v dump.Visitor) error {
	const versionAndChecksumBytes = 10
	r := &payloadReader{rest: payload}
	format := r.byte()
	r.require(format == streamWithTokens || format == streamWithReleases)
	for range r.count() { // nodes
		r.skipString()
		r.skipString()
	}
	r.skipNumbers(1 + 2 + 2 + 2 + 1) // length; last, first and max-deleted IDs; entries added
	for range r.count() {
		if err := r.group(format, v); err != nil {
			return err
		}
	}
	r.skipNumbers(2) // the window
	for range r.count() {
		producer := r.string()
		for range r.count() {
			if err := v.Token(dump.Token{Producer: producer, Token: r.string(), ID: stream.ID{Ms: r.number(), Seq: r.number()}}); err != nil {
				return err
			}
		}
	}
	if r.skipNumbers(2); r.failed || len(r.rest) != versionAndChecksumBytes {
		return errUnknownPayload
	}
	return nil
}

func (r *payloadReader) group(format byte, v dump.Visitor) error {
	const timeBytes, idBytes = 8, 16
	name, deliveries := r.string(), map[stream.ID]int64{}
	r.skipNumbers(2 + 1) // last delivered ID, entries read
	for range r.count() {
		if id, deliveredMs, count := r.rawID(), r.fixed(timeBytes), r.number(); deliveredMs == 0 {
			deliveries[id] = int64(count)
		}
	}
	for range r.count() { // consumers
		r.skipString()
		r.take(2 * timeBytes)
		r.take(idBytes * r.count())
	}
	if format == streamWithTokens {
		return nil
	}
	runs := pendingRuns{visitor: v}
	for range r.count() {
		id := r.rawID()
		if err := runs.add(dump.Pending{Group: name, Released: true}, stream.Row{ID: id, Deliveries: deliveries[id]}); err != nil {
			return err
		}
	}
	return runs.flush()
}

// payloadReader reads the numbers and strings of Redis's RDB encoding. After a failure it gives zeros.
type payloadReader struct {
	rest   string
	failed bool
}

func (r *payloadReader) require(ok bool) {
	if !ok {
		r.rest, r.failed = "", true
	}
}

func (r *payloadReader) take(n uint64) (taken string) {
	if r.require(n <= uint64(len(r.rest))); !r.failed {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

// fixed reads a big-endian number.
func (r *payloadReader) fixed(width uint64) (n uint64) {
	for _, b := range []byte(r.take(width)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *payloadReader) byte() byte { return byte(r.fixed(1)) }

func (r *payloadReader) rawID() stream.ID { return stream.ID{Ms: r.fixed(8), Seq: r.fixed(8)} }

func (r *payloadReader) number() uint64 {
	switch first := uint64(r.byte()); {
	case first < 0x40:
		return first
	case first < 0x80:
		return (first-0x40)<<8 | r.fixed(1)
	case first == 0x80:
		return r.fixed(4)
	default:
		r.require(first == 0x81)
		return r.fixed(8)
	}
}

func (r *payloadReader) skipNumbers(n int) {
	for range n {
		r.number()
	}
}

// count reads the number of things that follow, each of at least one byte.
func (r *payloadReader) count() uint64 {
	n := r.number()
	r.require(n <= uint64(len(r.rest)))
	return min(n, uint64(len(r.rest)))
}

// A string is its length and bytes, or one of these and its own form.
const (
	int8String = 0xc0 + iota
	int16String
	int32String
	compressedString
)

// rawString returns a string as it is stored, and the length that it has once expanded if it is compressed.
func (r *payloadReader) rawString() (raw string, expandedBytes uint64) {
	if r.rest == "" || r.rest[0] < int8String || r.rest[0] > compressedString {
		return r.take(r.number()), 0
	}
	form := r.byte()
	if form == compressedString {
		storedBytes, expandedBytes := r.number(), r.number()
		return r.take(storedBytes), expandedBytes
	}
	var word [8]byte
	width := 1 << (form - int8String)
	copy(word[8-width:], r.take(uint64(width)))
	return strconv.FormatInt(int64(binary.LittleEndian.Uint64(word[:]))>>(64-8*width), 10), 0
}

func (r *payloadReader) skipString() { r.rawString() }

func (r *payloadReader) string() []byte {
	raw, expandedBytes := r.rawString()
	if expandedBytes == 0 {
		return []byte(raw)
	}
	// LZF: a run of literal bytes, or a length and a distance back into the output.
	var out []byte
	in := payloadReader{rest: raw}
	for in.rest != "" {
		control := in.fixed(1)
		length := control >> 5
		if length == 0 {
			out = append(out, in.take(control+1)...)
			continue
		}
		if length == 7 {
			length += in.fixed(1)
		}
		from := len(out) - int(control&0x1f<<8|in.fixed(1)) - 1
		if in.require(from >= 0); in.failed {
			break
		}
		for i := range int(length) + 2 {
			out = append(out, out[from+i])
		}
	}
	r.require(!in.failed && uint64(len(out)) == expandedBytes)
	return out
}
