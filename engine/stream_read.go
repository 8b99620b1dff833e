package engine

import (
	"cmp"
	"math"
	"time"

	"braid/engine/reply"
	"braid/engine/store"
	"braid/engine/stream"
)

func xlen(c *call) error {
	s, err := c.lookupStream(c.args[1])
	if s == nil {
		c.w.Int(0)
		return err
	}
	c.w.Int(int64(s.Len()))
	return nil
}

func xrange(c *call) error { return c.readRange(c.args[2], c.args[3], store.Ascending) }

func xrevrange(c *call) error { return c.readRange(c.args[3], c.args[2], store.Descending) }

func (c *call) readRange(start, end []byte, direction store.Direction) error {
	from, to, err := rangeArgs(start, end)
	if err != nil {
		return err
	}
	count := int64(math.MaxInt64)
	for options := c.args[4:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "count") {
			return errSyntax
		}
		if count, err = intArg(options[1]); err != nil {
			return err
		}
	}
	s, err := c.lookupStream(c.args[1])
	switch {
	case s == nil:
		c.w.Array(0)
	case count <= 0:
		c.w.NilArray()
	default:
		lo, hi := s.Rank(from), s.RankAfter(to)
		if n := min(max(hi-lo, 0), int(count)); direction == store.Ascending {
			c.replyRange(s, lo, lo+n, direction)
		} else {
			c.replyRange(s, hi-n, hi, direction)
		}
	}
	return err
}

func (c *call) replyRange(s *streamValue, lo, hi int, direction store.Direction) {
	c.describe(s, func(s *stream.Stream, out *output) {
		out.isReplay = roughBytes(s, s.Len()-lo) > replayLagBytes
		out.entries(s, lo, hi, direction)
	})
}

// reading is the arguments of XREAD or XREADGROUP.
type reading struct {
	count     int
	blocks    bool
	timeoutMs int64
	keys, ids [][]byte

	hasGroup        bool
	group, consumer []byte
	noAck, claims   bool
	minIdleMs       int64
}

// parse reads the options of a command of the right arity. nowMs only serves to check BLOCK's range.
func (r *reading) parse(args [][]byte, ofGroup bool, nowMs int64) error {
	r.count = math.MaxInt
	for args = args[1:]; len(args) < 2 || !is(args[0], "streams"); {
		if len(args) == 0 {
			return errSyntax
		}
		used, err := r.parseOption(args, ofGroup, nowMs)
		if err != nil {
			return err
		}
		args = args[used:]
	}
	args = args[1:]
	switch {
	case len(args)%2 != 0 && ofGroup:
		return replyError("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	case len(args)%2 != 0:
		return replyError("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
	case ofGroup && !r.hasGroup:
		return replyError("ERR Missing GROUP option for XREADGROUP")
	}
	r.keys, r.ids = args[:len(args)/2], args[len(args)/2:]
	return nil
}

func (r *reading) parseOption(args [][]byte, ofGroup bool, nowMs int64) (used int, err error) {
	var groupOption string
	switch name := args[0]; {
	case len(args) > 1 && is(name, "count"):
		count, err := intArg(args[1])
		if r.count = math.MaxInt; count > 0 {
			r.count = int(count)
		}
		return 2, err
	case len(args) > 1 && is(name, "block"):
		r.blocks = true
		r.timeoutMs, err = timeoutArg(args[1], nowMs)
		return 2, err
	case len(args) > 2 && is(name, "group"):
		groupOption, used, r.hasGroup, r.group, r.consumer = "GROUP", 3, true, args[1], args[2]
	case is(name, "noack"):
		groupOption, used, r.noAck = "NOACK", 1, true
	case len(args) > 1 && is(name, "claim"):
		groupOption, used, r.claims = "CLAIM", 2, true
		if r.minIdleMs, err = intArgOr(args[1], "ERR min-idle-time is not an integer or out of range"); r.minIdleMs < 0 {
			err = replyError("ERR min-idle-time must be a positive integer")
		}
	default:
		return 0, errSyntax
	}
	if !ofGroup {
		err = errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", groupOption)
	}
	return used, err
}

func timeoutArg(arg []byte, nowMs int64) (int64, error) {
	ms, err := intArgOr(arg, "ERR timeout is not an integer or out of range")
	switch {
	case ms < 0:
		err = replyError("ERR timeout is negative")
	case ms > math.MaxInt64-max(nowMs, 0):
		err = replyError("ERR timeout is out of range")
	}
	return ms, err
}

// readingKeys finds the keys after STREAMS. It checks no option's value: with a
// bad one the command still goes to its keys' shard, which gives the error.
func readingKeys(dst, args [][]byte) [][]byte {
	for i := 1; i < len(args); i++ {
		switch name := args[i]; {
		case is(name, "streams"):
			if rest := args[i+1:]; len(rest)%2 == 0 {
				return append(dst, rest[:len(rest)/2]...)
			}
			return dst
		case is(name, "group"):
			i += 2
		case is(name, "count"), is(name, "block"), is(name, "claim"):
			i++
		case !is(name, "noack"):
			return dst
		}
	}
	return dst
}

func readingTimeout(args [][]byte) (time.Duration, bool) {
	var r reading
	if r.parse(args, is(args[0], "xreadgroup"), 0) != nil {
		return 0, false
	}
	return time.Duration(min(r.timeoutMs, math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond, r.blocks
}

// streamList writes the reply of XREAD and XREADGROUP, whose length is known only at the end.
type streamList struct {
	w       *reply.Writer
	start   reply.Mark
	streams int
}

func (c *call) startStreamList() streamList { return streamList{w: c.w, start: c.w.Mark()} }

// add is followed by the array of key's entries.
func (l *streamList) add(key []byte) {
	if l.w.Proto() == reply.RESP2 {
		l.w.Array(2)
	}
	l.w.Bulk(key)
	l.streams++
}

func (l *streamList) finish() {
	switch {
	case l.streams == 0:
		l.w.NilArray()
	case l.w.Proto() == reply.RESP2:
		l.w.ArrayAt(l.start, l.streams)
	default:
		l.w.MapAt(l.start, l.streams)
	}
}

// waitFor describes the command, blocked on r's keys.
func (c *call) waitFor(r *reading) Wait {
	args := cloneArgs(c.args)
	return Wait{Args: args, Keys: args[len(args)-2*len(r.keys):][:len(r.keys)]}
}

// startOfRead returns the ID after which XREAD reads. s may be nil.
func startOfRead(s *streamValue, arg []byte) (after stream.ID, err error) {
	switch {
	case stream.IsSymbol(arg, '>'):
		return after, replyError("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case !stream.IsSymbol(arg, '$') && !stream.IsSymbol(arg, '+'):
		return idArg(arg)
	case s == nil:
	case arg[0] == '$':
		after = s.LastID
	case s.Len() > 0:
		after, _ = s.LastLiveID().Previous()
	}
	return after, nil
}

func xread(c *call) error {
	var r reading
	if err := r.parse(c.args, false, c.nowMs); err != nil {
		return err
	}
	list := c.startStreamList()
	var replaced error // a blocked reader outlives a key of another type, until it has something to return
	for i, key := range r.keys {
		s, err := c.lookupStream(key)
		if err != nil && c.woken {
			replaced = err
			continue
		}
		after, idErr := startOfRead(s, r.ids[i])
		if err = cmp.Or(err, idErr); err != nil {
			return err
		}
		if s != nil && after.Less(s.LastLiveID()) {
			list.add(key)
			lo := s.RankAfter(after)
			hi := lo + min(s.Len()-lo, r.count)
			c.describe(s, func(s *stream.Stream, out *output) { out.entries(s, lo, hi, store.Ascending) })
		}
		c.betweenKeys()
	}
	if list.streams > 0 || !r.blocks || c.inTransaction {
		list.finish()
		return replaced
	}
	wait := c.waitFor(&r)
	for i, ids := 0, wait.Args[len(wait.Args)-len(r.ids):]; i < len(ids); i++ {
		// A + stays as it is: it means the last entry when the reader wakes.
		if stream.IsSymbol(ids[i], '$') {
			s, _ := c.lookupStream(r.keys[i])
			after, _ := startOfRead(s, ids[i])
			ids[i] = after.Append(nil)
		}
	}
	return c.block(wait)
}
