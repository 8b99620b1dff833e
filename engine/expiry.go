package engine

import (
	"bytes"
	"math"
)

// timeForm is one of the four ways in which commands give a deadline.
type timeForm struct {
	unitMs   int64
	relative bool
}

var (
	inSeconds      = timeForm{1000, true}
	inMilliseconds = timeForm{1, true}
	atSeconds      = timeForm{1000, false}
	atMilliseconds = timeForm{1, false}
)

// parseDeadline reads a time of at least the given value.
func (c *call) parseDeadline(arg []byte, form timeForm, least int64) (deadlineMs int64, err error) {
	n, err := intArg(arg)
	if err != nil {
		return 0, err
	}
	originMs := c.origin(form)
	if n < max(least, math.MinInt64/form.unitMs) || n > (math.MaxInt64-max(originMs, 0))/form.unitMs {
		return 0, errorf("ERR invalid expire time in '%s' command", c.command.Name)
	}
	return originMs + n*form.unitMs, nil
}

func (c *call) origin(form timeForm) int64 {
	if form.relative {
		return c.nowMs
	}
	return 0
}

// expireAt gives o a deadline, or removes o if that has come.
func (c *call) expireAt(o *object, deadlineMs int64) {
	if deadlineMs <= c.nowMs {
		c.remove(o)
	} else {
		c.setDeadline(o, deadlineMs)
	}
}

// persist removes o's deadline, and reports whether it had one.
func (c *call) persist(o *object) bool {
	if o.deadlineMs == 0 {
		return false
	}
	c.setDeadline(o, 0)
	return true
}

type expireConditions struct{ nx, xx, gt, lt bool }

func parseExpireConditions(args [][]byte) (when expireConditions, err error) {
	for _, arg := range args {
		switch {
		case is(arg, "nx"):
			when.nx = true
		case is(arg, "xx"):
			when.xx = true
		case is(arg, "gt"):
			when.gt = true
		case is(arg, "lt"):
			when.lt = true
		default:
			return when, errorf("ERR Unsupported option %s", bytes.TrimRight(quotable(arg, len(arg)), "\r\n"))
		}
	}
	if when.nx && (when.xx || when.gt || when.lt) {
		return when, replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.gt && when.lt {
		return when, replyError("ERR GT and LT options at the same time are not compatible")
	}
	return when, nil
}

func (when expireConditions) allow(oldMs, newMs int64) bool {
	if oldMs == 0 {
		return !when.xx && !when.gt
	}
	return !when.nx && (!when.gt || newMs > oldMs) && (!when.lt || newMs < oldMs)
}

func expireKey(form timeForm) func(*call) error {
	return func(c *call) error {
		when, err := parseExpireConditions(c.args[3:])
		if err != nil {
			return err
		}
		deadlineMs, err := c.parseDeadline(c.args[2], form, math.MinInt64)
		if err != nil {
			return err
		}
		o := c.lookup(c.args[1])
		applies := o != nil && when.allow(o.deadlineMs, deadlineMs)
		if applies {
			c.expireAt(o, deadlineMs)
		}
		c.replyFlag(applies)
		return nil
	}
}

func reportDeadline(form timeForm) func(*call) error {
	return func(c *call) error {
		switch o := c.lookup(c.args[1]); {
		case o == nil:
			c.w.Int(-2)
		case o.deadlineMs == 0:
			c.w.Int(-1)
		default:
			c.w.Int(int64(uint64(o.deadlineMs-c.origin(form)+form.unitMs/2) / uint64(form.unitMs)))
		}
		return nil
	}
}

func persistKey(c *call) error {
	o := c.lookup(c.args[1])
	c.replyFlag(o != nil && c.persist(o))
	return nil
}
