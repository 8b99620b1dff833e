package engine

import (
	"math"
	"strconv"

	"braid/engine/reply"
	"braid/engine/store"
)

const errStringTooLong replyError = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// replyWithString writes the string under the first key, or nil, and returns its object.
func (c *call) replyWithString() (*object, error) {
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if o != nil {
		c.replyString(o, s, 0, s.length())
	} else {
		c.w.Nil()
	}
	return o, err
}

func getString(c *call) error {
	_, err := c.replyWithString()
	return err
}

func takeString(c *call) error {
	o, err := c.replyWithString()
	if o != nil {
		c.remove(o)
	}
	return err
}

func swapString(c *call) error {
	o, err := c.replyWithString()
	if err == nil {
		c.persist(c.storeString(c.args[1], o, c.args[2]))
	}
	return err
}

// stringOptions are those of SET and GETEX. Each may be repeated, but excludes its alternatives.
type stringOptions struct {
	nx, xx, get bool
	untimed     bool // KEEPTTL or PERSIST
	form        timeForm
	time        []byte
}

func (o *stringOptions) timed() bool { return o.form.unitMs != 0 }

func timeOption(arg []byte) (form timeForm, ok bool) {
	switch {
	case is(arg, "ex"):
		return inSeconds, true
	case is(arg, "px"):
		return inMilliseconds, true
	case is(arg, "exat"):
		return atSeconds, true
	}
	return atMilliseconds, is(arg, "pxat")
}

func parseStringOptions(args [][]byte, forSet bool) (o stringOptions, err error) {
	untimed := "persist"
	if forSet {
		untimed = "keepttl"
	}
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case forSet && is(arg, "nx") && !o.xx:
			o.nx = true
		case forSet && is(arg, "xx") && !o.nx:
			o.xx = true
		case forSet && is(arg, "get"):
			o.get = true
		case is(arg, untimed) && !o.timed():
			o.untimed = true
		default:
			form, ok := timeOption(arg)
			if !ok || len(args) == 1 || o.untimed || o.timed() && o.form != form {
				return o, errSyntax
			}
			args = args[1:]
			o.form, o.time = form, args[0]
		}
	}
	return o, nil
}

func setString(c *call) error {
	options, err := parseStringOptions(c.args[3:], true)
	if err != nil {
		return err
	}
	return c.setWithOptions(c.args[2], options)
}

func setExpiringString(form timeForm) func(*call) error {
	return func(c *call) error { return c.setWithOptions(c.args[3], stringOptions{form: form, time: c.args[2]}) }
}

func (c *call) setWithOptions(data []byte, options stringOptions) (err error) {
	var deadlineMs int64
	if options.timed() {
		if deadlineMs, err = c.parseDeadline(options.time, options.form, 1); err != nil {
			return err
		}
	}
	o := c.lookup(c.args[1])
	refused := options.nx && o != nil || options.xx && o == nil
	switch {
	case options.get:
		_, err = c.replyWithString()
	case refused:
		c.w.Nil()
	default:
		c.w.OK()
	}
	if err != nil || refused {
		return err
	}
	if options.timed() && deadlineMs <= c.nowMs && o == nil {
		return nil
	}
	if o = c.storeString(c.args[1], o, data); options.timed() {
		c.expireAt(o, deadlineMs)
	} else if !options.untimed {
		c.persist(o)
	}
	return nil
}

func getStringAndExpire(c *call) error {
	options, err := parseStringOptions(c.args[2:], false)
	if err != nil {
		return err
	}
	o, err := c.replyWithString()
	switch {
	case o == nil:
		return err
	case options.untimed:
		c.persist(o)
	case options.timed():
		deadlineMs, err := c.parseDeadline(options.time, options.form, 1)
		if err != nil {
			return err
		}
		c.expireAt(o, deadlineMs)
	}
	return nil
}

func getStrings(c *call) error {
	keys, limitBytes := c.args[1:], c.w.Size()+pieceBytes
	c.w.Array(len(keys))
	for ; len(keys) > 0 && c.w.Size() < limitBytes; keys = keys[1:] {
		if o, s, _ := lookupAs[*stringValue](c, keys[0]); o != nil {
			c.replyString(o, s, 0, s.length())
		} else {
			c.w.Nil()
		}
		c.betweenKeys()
	}
	if len(keys) > 0 {
		c.saveDirty()
		c.deferPieces(stringsWriter(cloneArgs(keys)))
	}
	return nil
}

// stringsWriter writes the end of a long reply to MGET.
func stringsWriter(keys [][]byte) pieceWriter {
	var pages pieceWriter // set while a paged string is being written
	return func(r *store.Reader, w *reply.Writer) bool {
		for pages == nil && len(keys) > 0 && w.Size() < pieceBytes {
			key, at := keys[0], addressOf(keys[0])
			keys = keys[1:]
			if o := readObject(r, appendRecordKey(nil, at, key), at, key); o == nil || o.value.kind() != kindString {
				w.Nil()
			} else if s := o.value.(*stringValue); s.hasRecords() {
				pages = pagedStringWriter(o, 0, s.length())
			} else {
				w.Bulk(s.inline)
			}
		}
		if pages != nil && !pages(r, w) {
			pages = nil
		}
		return pages != nil || len(keys) > 0
	}
}

func (c *call) storePairs() {
	for pair := c.args[1:]; len(pair) > 0; pair = pair[2:] {
		c.persist(c.storeString(pair[0], c.lookup(pair[0]), pair[1]))
		c.betweenKeys()
	}
}

func setStrings(c *call) error {
	if len(c.args)%2 == 0 {
		return wrongArity(c.command)
	}
	c.storePairs()
	c.w.OK()
	return nil
}

func setStringsIfAbsent(c *call) error {
	if len(c.args)%2 == 0 {
		return wrongArity(c.command)
	}
	for pair := c.args[1:]; len(pair) > 0; pair = pair[2:] {
		if c.lookup(pair[0]) != nil {
			c.w.Int(0)
			return nil
		}
	}
	c.storePairs()
	c.w.Int(1)
	return nil
}

// addIntegers adds to the number in text, which is 0 if it does not exist.
func addIntegers(text []byte, exists bool, increment int64, notInteger replyError) (int64, error) {
	n, ok := parseInt(text)
	if exists && !ok {
		return 0, notInteger
	}
	if sum := n + increment; sum > n == (increment > 0) {
		return sum, nil
	}
	return 0, replyError("ERR increment or decrement would overflow")
}

// lookupNumber returns the first key's text. That of a paged string is empty, which is no number either.
func (c *call) lookupNumber() (o *object, text []byte, err error) {
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if o != nil {
		text = s.inline
	}
	return o, text, err
}

func stepCounter(sign int64) func(*call) error {
	return func(c *call) (err error) {
		step := int64(1)
		if len(c.args) > 2 {
			if step, err = intArg(c.args[2]); err != nil {
				return err
			}
		}
		if sign < 0 && step == math.MinInt64 {
			return replyError("ERR decrement would overflow")
		}
		o, text, err := c.lookupNumber()
		if err != nil {
			return err
		}
		sum, err := addIntegers(text, o != nil, sign*step, errNotInteger)
		if err != nil {
			return err
		}
		c.storeString(c.args[1], o, strconv.AppendInt(make([]byte, 0, 20), sum, 10))
		c.w.Int(sum)
		return nil
	}
}

func addFloatToString(c *call) error {
	o, text, err := c.lookupNumber()
	if err != nil {
		return err
	}
	if o == nil {
		text = []byte("0")
	}
	old, increment := parseLongDouble(text), parseLongDouble(c.args[2])
	if old == nil || increment == nil {
		return errNotFloat
	}
	sum, err := addLongDoubles(old, increment)
	if err != nil {
		return err
	}
	c.storeString(c.args[1], o, sum)
	c.w.Bulk(sum)
	return nil
}

func stringLength(c *call) error {
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if o != nil {
		c.w.Int(int64(s.length()))
	} else {
		c.w.Int(0)
	}
	return err
}

// patchString puts data at offset in the first key's string, which it makes if o is nil, and replies with the length.
func (c *call) patchString(o *object, s *stringValue, offset int64, data []byte) error {
	if offset > int64(maxValueBytes-len(data)) {
		return errStringTooLong
	}
	if o == nil {
		o, s = c.createString(c.args[1])
	}
	c.writeString(o, s, int(offset), data)
	c.w.Int(int64(s.length()))
	return nil
}

func appendToString(c *call) error {
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if err != nil {
		return err
	}
	offset := 0
	if o != nil {
		offset = s.length()
	}
	return c.patchString(o, s, int64(offset), c.args[2])
}

func setStringRange(c *call) error {
	offset, err := intArg(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return replyError("ERR offset is out of range")
	}
	if len(c.args[3]) == 0 {
		return stringLength(c)
	}
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if err != nil {
		return err
	}
	return c.patchString(o, s, offset, c.args[3])
}

func getStringRange(c *call) error {
	first, firstOK := parseInt(c.args[2])
	last, lastOK := parseInt(c.args[3])
	if !firstOK || !lastOK {
		return errNotInteger
	}
	o, s, err := lookupAs[*stringValue](c, c.args[1])
	if o == nil || last < first && first < 0 {
		c.w.Bulk(nil)
		return err
	}
	length := int64(s.length())
	if first < 0 {
		first = max(first+length, 0)
	}
	if last < 0 {
		last = max(last+length, 0)
	}
	if last = min(last, length-1); first > last {
		c.w.Bulk(nil)
	} else {
		c.replyString(o, s, int(first), int(last)+1)
	}
	return nil
}
