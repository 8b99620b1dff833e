package engine

import (
	"bytes"
	"strconv"

	"braid/engine/reply"
	"braid/engine/store"
)

func (c *call) lookupHash() (*object, *hashValue, error) { return lookupAs[*hashValue](c, c.args[1]) }

// setFields stores pairs of names and values in the first key's hash, which it makes if o is nil.
func (c *call) setFields(o *object, h *hashValue, pairs ...[]byte) (added int64) {
	if o == nil {
		h = new(hashValue)
		o = c.create(c.args[1], h)
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if c.setField(o, h, pairs[0], pairs[1]) {
			added++
		}
	}
	return added
}

func (c *call) setGivenFields() (added int64, err error) {
	if len(c.args)%2 != 0 {
		return 0, wrongArity(c.command)
	}
	o, h, err := c.lookupHash()
	if err != nil {
		return 0, err
	}
	return c.setFields(o, h, c.args[2:]...), nil
}

func hset(c *call) error {
	added, err := c.setGivenFields()
	c.w.Int(added)
	return err
}

func hmset(c *call) error {
	_, err := c.setGivenFields()
	c.w.OK()
	return err
}

func hsetnx(c *call) error {
	o, h, err := c.lookupHash()
	if err != nil {
		return err
	}
	if h.viewField(o, &c.store.Reader, c.args[2], func([]byte) {}) {
		c.w.Int(0)
	} else {
		c.w.Int(c.setFields(o, h, c.args[2:]...))
	}
	return nil
}

func hget(c *call) error { return c.replyFields(c.args[2:]) }

func hmget(c *call) error {
	c.w.Array(len(c.args) - 2)
	return c.replyFields(c.args[2:])
}

// replyFields writes the values of some fields, and defers what would make the reply long.
func (c *call) replyFields(names [][]byte) error {
	o, h, err := c.lookupHash()
	if err != nil {
		return err
	}
	limitBytes, full := c.w.Size()+pieceBytes, false
	write := func(value []byte) {
		if full = c.w.Size() > limitBytes || len(value) > stringPageBytes && c.w.Size()+len(value) > pieceBytes; full {
			c.deferredBytes += int64(len(value))
		} else {
			c.w.Bulk(value)
		}
	}
	for i, name := range names {
		if !h.viewField(o, &c.store.Reader, name, write) {
			c.w.Nil()
		} else if full {
			c.saveDirty()
			c.deferPieces(fieldsWriter(o, &hashValue{packed: bytes.Clone(h.packed), spilledBytes: h.spilledBytes}, cloneArgs(names[i:])))
			break
		}
	}
	return nil
}

func fieldsWriter(o *object, frozen *hashValue, names [][]byte) pieceWriter {
	return func(r *store.Reader, w *reply.Writer) bool {
		for ; len(names) > 0 && w.Size() < pieceBytes; names = names[1:] {
			if !frozen.viewField(o, r, names[0], w.Bulk) {
				w.Nil()
			}
		}
		return len(names) > 0
	}
}

func hexists(c *call) error {
	o, h, err := c.lookupHash()
	c.replyFlag(h.viewField(o, &c.store.Reader, c.args[2], func([]byte) {}))
	return err
}

func hstrlen(c *call) error {
	o, h, err := c.lookupHash()
	length := 0
	h.viewField(o, &c.store.Reader, c.args[2], func(value []byte) { length = len(value) })
	c.w.Int(int64(length))
	return err
}

func hlen(c *call) error {
	o, h, err := c.lookupHash()
	if o != nil {
		c.w.Int(int64(h.count))
	} else {
		c.w.Int(0)
	}
	return err
}

func hdel(c *call) error {
	o, h, err := c.lookupHash()
	var deleted int64
	if o != nil {
		for _, name := range c.args[2:] {
			if c.deleteField(o, h, name) {
				deleted++
			}
		}
		if h.count == 0 {
			c.remove(o)
		}
	}
	c.w.Int(deleted)
	return err
}

func hincrby(c *call) error {
	increment, err := intArg(c.args[3])
	if err != nil {
		return err
	}
	o, h, err := c.lookupHash()
	sum := increment
	h.viewField(o, &c.store.Reader, c.args[2], func(text []byte) {
		sum, err = addIntegers(text, true, increment, "ERR hash value is not an integer")
	})
	if err != nil {
		return err
	}
	c.setFields(o, h, c.args[2], strconv.AppendInt(nil, sum, 10))
	c.w.Int(sum)
	return nil
}

func hincrbyfloat(c *call) error {
	increment := parseLongDouble(c.args[3])
	if increment == nil {
		return errNotFloat
	}
	if increment.IsInf() {
		return replyError("ERR value is NaN or Infinity")
	}
	o, h, err := c.lookupHash()
	if err != nil {
		return err
	}
	old := parseLongDouble([]byte("0"))
	h.viewField(o, &c.store.Reader, c.args[2], func(text []byte) { old = parseLongDouble(text) })
	if old == nil {
		return replyError("ERR hash value is not a float")
	}
	sum, err := addLongDoubles(old, increment)
	if err != nil {
		return err
	}
	c.setFields(o, h, c.args[2], sum)
	c.w.Bulk(sum)
	return nil
}

// hashParts says what a listing shows of each field.
type hashParts uint8

const (
	withNames hashParts = 1 << iota
	withValues
)

func (parts hashParts) write(w *reply.Writer, name, value []byte) {
	if parts&withNames != 0 {
		w.Bulk(name)
	}
	if parts&withValues != 0 {
		w.Bulk(value)
	}
}

func listHash(parts hashParts) func(*call) error {
	return func(c *call) error {
		o, h, err := c.lookupHash()
		if o == nil {
			h = new(hashValue)
		}
		if parts == withNames|withValues {
			c.w.Map(h.count)
		} else {
			c.w.Array(h.count)
		}
		if h.hasRecords() {
			c.saveAll(o)
			c.replyInPieces(h.spilledBytes, spilledHashWriter(o, parts))
		} else {
			h.eachPacked(func(name, value []byte) { parts.write(c.w, name, value) })
		}
		return err
	}
}

func spilledHashWriter(o *object, parts hashParts) pieceWriter {
	var cursor uint64
	return func(r *store.Reader, w *reply.Writer) bool {
		s := scan{count: maxScanCount}
		scanFields(o.recordReader(r), cursor, func(position uint64, name, value []byte) bool {
			admitted := s.admits(position, len(name)+len(value))
			if admitted {
				parts.write(w, name, value)
			}
			return admitted
		})
		cursor = s.nextCursor
		return cursor != 0
	}
}

func hscan(c *call) error {
	cursor, ok := ParseCursor(c.args[2])
	if !ok {
		return errInvalidCursor
	}
	o, h, err := c.lookupHash()
	if o == nil {
		_ = new(scan).reply(c.w) // only a pattern can make it fail
		return err
	}
	s, err := parseScan(c.args[3:], true)
	if err != nil {
		return err
	}
	list := func(name, value []byte) {
		if s.matches(name) {
			if s.list(name); !s.noValues {
				s.list(value)
			}
		}
	}
	if !h.hasRecords() {
		h.eachPacked(list)
		return s.reply(c.w)
	}
	if len(h.hot) > 0 {
		c.saveDirty() // unlike saveAll, it costs nothing for the fields that are clean
	}
	scanFields(c.records(o).recordReader, cursor, func(position uint64, name, value []byte) bool {
		admitted := s.admits(position, len(name)+len(value))
		if admitted {
			list(name, value)
		}
		return admitted
	})
	return s.reply(c.w)
}
