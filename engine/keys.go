package engine

import (
	"bytes"
	"math"
)

func (c *call) replyFlag(set bool) {
	if set {
		c.w.Int(1)
	} else {
		c.w.Int(0)
	}
}

func deleteKeys(c *call) error {
	var deleted int64
	for _, key := range c.args[1:] {
		if o := c.lookup(key); o != nil {
			c.remove(o)
			deleted++
		}
	}
	c.w.Int(deleted)
	return nil
}

func countExisting(c *call) error {
	var found int64
	for _, key := range c.args[1:] {
		if c.lookup(key) != nil {
			found++
		}
		c.betweenKeys()
	}
	c.w.Int(found)
	return nil
}

func typeOfKey(c *call) error {
	if o := c.lookup(c.args[1]); o != nil {
		c.w.Simple(types[o.value.kind()].name)
	} else {
		c.w.Simple("none")
	}
	return nil
}

func renameKey(replace bool) func(*call) error {
	return func(c *call) error {
		o, taken := c.lookup(c.args[1]), c.lookup(c.args[2])
		if o == nil {
			return errNoSuchKey
		}
		if taken == nil || replace && taken != o {
			if taken != nil {
				c.remove(taken)
			}
			wakeAtMs := o.wakeAtMs
			c.unlink(o)
			c.link(o, c.args[2])
			c.announce(o, wakeAtMs)
		}
		if replace {
			c.w.OK()
		} else {
			c.replyFlag(taken == nil)
		}
		return nil
	}
}

// announce starts the timer and wakes the readers of an object that has arrived under a new name.
func (c *call) announce(o *object, wakeAtMs int64) {
	if wakeAtMs != 0 {
		c.wakeBy(o, wakeAtMs)
	}
	c.signalIfStream(o)
}

func parseCopyOptions(args [][]byte) (replace bool, err error) {
	for ; len(args) > 0; args = args[1:] {
		if is(args[0], "replace") {
			replace = true
			continue
		}
		if !is(args[0], "db") || len(args) == 1 {
			return false, errSyntax
		}
		args = args[1:]
		switch db, err := intArg(args[0]); {
		case err != nil:
			return false, err
		case db < math.MinInt32 || db > math.MaxInt32:
			return false, replyError("ERR value is out of range, value must between -2147483648 and 2147483647")
		case db != 0:
			return false, replyError("ERR DB index is out of range")
		}
	}
	return replace, nil
}

func copyKey(c *call) error {
	replace, err := parseCopyOptions(c.args[3:])
	if err != nil {
		return err
	}
	if bytes.Equal(c.args[1], c.args[2]) {
		return replyError("ERR source and destination objects are the same")
	}
	o, taken := c.lookup(c.args[1]), c.lookup(c.args[2])
	if o == nil || taken != nil && !replace {
		c.w.Int(0)
		return nil
	}
	if o.value.recordBytes() > maxValueBytes {
		return replyError("ERR the key holds more than 64 MiB, the limit for COPY")
	}
	if taken != nil {
		c.remove(taken)
	}

	c.saveAll(o)
	objectType := types[o.value.kind()]
	duplicate := c.create(c.args[2], objectType.decode(o.value.encode(nil)))
	if o.value.hasRecords() {
		target := c.records(duplicate)
		c.records(o).ascend(nil, nil, func(key, value []byte) bool {
			target.put(key, bytes.Clone(value))
			return true
		})
	}
	c.setDeadline(duplicate, o.deadlineMs)
	if objectType.copied != nil {
		objectType.copied(c, duplicate)
	}
	c.announce(duplicate, o.wakeAtMs)
	c.w.Int(1)
	return nil
}

func countKeys(c *call) error {
	c.w.Int(c.totalKeys)
	return nil
}

func flushKeys(c *call) error {
	if options := c.args[1:]; len(options) > 1 || len(options) == 1 && !is(options[0], "sync") && !is(options[0], "async") {
		return errSyntax
	}
	c.removeAll()
	c.signalledAll, c.restore = true, restoreState{}
	c.w.OK()
	return nil
}

func memoryUsage(c *call) error {
	for options := c.args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "samples") {
			return errSyntax
		}
		if samples, err := intArg(options[1]); err != nil {
			return err
		} else if samples < 0 {
			return errSyntax
		}
	}
	o := c.lookup(c.args[2])
	if o == nil {
		c.w.Nil()
		return nil
	}
	c.scratch = o.encode(c.scratch[:0])
	c.w.Int(int64(keyPrefixBytes+len(o.name)+len(c.scratch)) + o.value.recordBytes())
	return nil
}
