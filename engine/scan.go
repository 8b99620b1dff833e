package engine

import (
	"bytes"
	"strconv"

	"github.com/tidwall/redcon"

	"braid/engine/reply"
	"braid/engine/store"
	"braid/slots"
)

// maxScanCount bounds the time that one SCAN or HSCAN holds up its shard.
const maxScanCount = 10_000

const errInvalidCursor replyError = "ERR invalid cursor"

// ParseCursor reads a cursor as leniently as Redis does, which takes spaces, a sign and zeros in front.
func ParseCursor(arg []byte) (cursor uint64, ok bool) {
	if n, strict := parseInt(arg); strict {
		return uint64(n), n >= 0
	}
	digits, negative := cutSign(bytes.TrimLeft(quotable(arg, len(arg)), " \t\n\v\f\r"))
	cursor, err := strconv.ParseUint(string(digits), 10, 64)
	if negative {
		cursor = -cursor
	}
	return cursor, err == nil
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// scan is one call of SCAN or HSCAN. Names come in the order of their positions,
// and a cursor is the next position, so a name that stays is listed exactly once.
type scan struct {
	matcher
	count    int64
	typeName []byte // nil: any
	noValues bool

	visited, visitedBytes int64
	position, nextCursor  uint64
	listed                []byte
	items                 int
}

func parseScan(options [][]byte, ofHash bool) (*scan, error) {
	s := &scan{matcher: newMatcher([]byte("*")), count: 10}
	for len(options) > 0 {
		if is(options[0], "novalues") {
			if !ofHash {
				return nil, replyError("ERR NOVALUES option can only be used in HSCAN")
			}
			s.noValues, options = true, options[1:]
			continue
		}
		switch {
		case len(options) < 2:
			return nil, errSyntax
		case is(options[0], "count"):
			count, err := intArg(options[1])
			if err != nil {
				return nil, err
			}
			if s.count = min(count, maxScanCount); count < 1 {
				return nil, errSyntax
			}
		case is(options[0], "match"):
			s.pattern = options[1]
		case is(options[0], "type") && !ofHash:
			s.typeName = append([]byte{}, options[1]...)
		default:
			return nil, errSyntax
		}
		options = options[2:]
	}
	return s, nil
}

// admits reports whether this call takes the record at position. It never parts names that share one.
func (s *scan) admits(position uint64, recordBytes int) bool {
	if (s.visited >= s.count || s.visitedBytes >= pieceBytes || s.spent()) && position != s.position {
		s.nextCursor = position
		return false
	}
	s.position = position
	s.visited++
	s.visitedBytes += int64(recordBytes)
	return true
}

func (s *scan) list(item []byte) {
	s.listed = redcon.AppendBulk(s.listed, item)
	s.items++
}

func (s *scan) reply(w *reply.Writer) error {
	if s.spent() {
		return errPatternTooCostly
	}
	w.Array(2)
	w.BulkString(strconv.FormatUint(s.nextCursor, 10))
	w.Array(s.items)
	w.Raw(s.listed)
	return nil
}

// keyRecord is what a listing needs of a key.
type keyRecord struct {
	cursor   uint64
	name     []byte
	typeName string
	expired  bool
	bytes    int
}

// scanKeyRecords visits the keys from a cursor to the end of slot last, until visit returns false.
func scanKeyRecords(r *store.Reader, cursor uint64, last slots.Slot, nowMs int64, visit func(keyRecord) bool) {
	from, to := appendCursor(nil, cursor), appendCursor(nil, CursorAt(last+1))
	must(r.Scan(from, to, store.Ascending, func(key, record []byte) bool {
		var o object
		d := decoder(record)
		name := d.name(key[keyPrefixBytes:])
		objectType := o.decodeHead(&d)
		return visit(keyRecord{readCursor(key), name, objectType.name, o.expired(nowMs), len(record)})
	}))
}

func scanKeys(c *call) error {
	cursor, ok := ParseCursor(c.args[1])
	if !ok {
		return errInvalidCursor
	}
	s, err := parseScan(c.args[2:], false)
	if err != nil {
		return err
	}
	if !c.owns(CursorSlot(cursor)) {
		return errNotOwned
	}
	c.saveDirty()
	if c.owned.Last != slots.Count-1 {
		s.nextCursor = CursorAt(c.owned.Last + 1)
	}
	scanKeyRecords(&c.store.Reader, min(cursor, CursorAt(slots.Count)), c.owned.Last, c.nowMs, func(key keyRecord) bool {
		if !s.admits(key.cursor, key.bytes) {
			return false
		}
		if !key.expired && (s.typeName == nil || is(s.typeName, key.typeName)) && s.matches(key.name) {
			s.list(key.name)
		}
		return true
	})
	return s.reply(c.w)
}

// keyListing is the reply to KEYS. It passes over a snapshot twice, off the lock: to count, then to list.
type keyListing struct {
	pattern []byte
	owned   slots.Range
	nowMs   int64

	cursor  uint64
	counted bool
	matched int
}

func listKeys(c *call) error {
	c.saveDirty()
	l := &keyListing{pattern: bytes.Clone(c.args[1]), owned: c.owned, nowMs: c.nowMs, cursor: CursorAt(c.owned.First)}
	c.deferPieces(l.next)
	return nil
}

func (l *keyListing) next(r *store.Reader, w *reply.Writer) (more bool) {
	s := scan{count: maxScanCount}
	scanKeyRecords(r, l.cursor, l.owned.Last, l.nowMs, func(key keyRecord) bool {
		if !s.admits(key.cursor, key.bytes) {
			return false
		}
		s.matcher = newMatcher(l.pattern)
		switch {
		case key.expired || !s.matches(key.name):
		case l.counted:
			w.Bulk(key.name)
		default:
			l.matched++
		}
		return !s.spent()
	})
	if s.spent() {
		w.Error(string(errPatternTooCostly))
		return false
	}
	if l.cursor = s.nextCursor; l.cursor != 0 || l.counted {
		return l.cursor != 0
	}
	w.Array(l.matched)
	l.counted, l.cursor = true, CursorAt(l.owned.First)
	return l.matched > 0
}
