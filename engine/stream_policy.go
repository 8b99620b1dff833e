package engine

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"braid/engine/stream"
	"braid/slots"
)

// policyOption is a setting of XPOLICY. Its usage is its name and a word for each of its values.
type policyOption struct {
	usage string
	set   func(name string, values [][]byte) error
}

func (o policyOption) name() string {
	name, _, _ := strings.Cut(o.usage, " ")
	return name
}

// applyOptions returns the names of the options that args has.
func applyOptions(args [][]byte, options ...policyOption) (given []string, err error) {
	for len(args) > 0 {
		i := slices.IndexFunc(options, func(o policyOption) bool { return is(args[0], o.name()) })
		if i < 0 {
			usages := make([]string, len(options))
			for i, o := range options {
				usages[i] = o.usage
			}
			return nil, errorf("ERR unknown option '%s': the options are %s", quotable(args[0], maxQuotedBytes), strings.Join(usages, ", "))
		}
		name, used := options[i].name(), 1+strings.Count(options[i].usage, " ")
		switch {
		case slices.Contains(given, name):
			return nil, errorf("ERR %s is given twice", name)
		case len(args) < used:
			return nil, errorf("ERR %s lacks a value: write %s", name, options[i].usage)
		}
		if err := options[i].set(name, args[1:used]); err != nil {
			return nil, err
		}
		given, args = append(given, name), args[used:]
	}
	return given, nil
}

func setMilliseconds(setting *int64) func(string, [][]byte) error {
	return func(name string, values [][]byte) (err error) {
		*setting, err = millisecondsArg(name, values[0])
		return err
	}
}

func setCount(setting *int64) func(string, [][]byte) error {
	return func(name string, values [][]byte) error {
		var valid bool
		if *setting, valid = parseInt(values[0]); !valid || *setting < 0 {
			return errorf("ERR %s takes a whole number without a unit, or 0 to turn it off, not '%s'", name, quotable(values[0], maxQuotedBytes))
		}
		return nil
	}
}

func xpolicySet(c *call) error {
	s, err := c.lookupStream(c.args[2])
	if err != nil {
		return err
	}
	var limits stream.Retention
	if s != nil {
		limits = s.Retention()
	}
	_, err = applyOptions(c.args[3:],
		policyOption{"MAXAGE ms", setMilliseconds(&limits.MaxAgeMs)},
		policyOption{"MAXBYTES n", setCount(&limits.MaxBytes)},
		policyOption{"MAXLEN n", setCount(&limits.MaxLen)},
		policyOption{"ACKED 0|1", func(_ string, values [][]byte) error {
			if limits.Unacknowledged = is(values[0], "0"); !limits.Unacknowledged && !is(values[0], "1") {
				return replyError("ERR ACKED takes 1, which spares the entries that some group has not acknowledged, or 0")
			}
			return nil
		}},
	)
	if err != nil {
		return err
	}
	if s == nil {
		s = c.createStream(c.args[2])
	}
	if limits != s.Retention() {
		c.modified(s.object)
		s.SetRetention(limits)
	}
	c.w.OK()
	return nil
}

func setBackoff(p *stream.Policy) func(string, [][]byte) error {
	return func(_ string, values [][]byte) error {
		factor, err := strconv.ParseFloat(string(values[0]), 64)
		if err != nil {
			factor = math.NaN() // which Check explains
		}
		p.Factor = factor
		p.MaxWaitMs, err = millisecondsArg("the max-ms of BACKOFF", values[1])
		if factor == 0 || factor == 1 && p.MaxWaitMs == 0 {
			p.Factor, p.MaxWaitMs = 0, 0
		}
		return err
	}
}

func xpolicyGroup(c *call) error {
	key, group := c.args[2], c.args[3]
	s, g, err := c.lookupGroup(key, group)
	if err != nil {
		return err
	}
	if g == nil {
		return errorf("%s: create it first, with XGROUP CREATE", noKeyOrGroup(key, group))
	}
	p := g.Policy()
	hadDeadLetter := p.MaxDeliveries > 0
	given, err := applyOptions(c.args[4:],
		policyOption{"REDELIVER ms", setMilliseconds(&p.RedeliverMs)},
		policyOption{"BACKOFF factor max-ms", setBackoff(&p)},
		policyOption{"MAXDELIVERIES n", setCount(&p.MaxDeliveries)},
		policyOption{"DEADLETTER key", func(_ string, values [][]byte) error {
			p.DeadLetter = string(values[0])
			return nil
		}},
		policyOption{"CONSUMERTTL ms", setMilliseconds(&p.ConsumerTTLMs)},
	)
	switch namesDeadLetter := slices.Contains(given, "DEADLETTER"); {
	case err != nil:
	case p.MaxDeliveries == 0 && namesDeadLetter && !slices.Contains(given, "MAXDELIVERIES"):
		err = replyError("ERR DEADLETTER needs MAXDELIVERIES n, the number of deliveries after which an entry goes there")
	case p.MaxDeliveries == 0:
		p.DeadLetter = ""
	case namesDeadLetter:
		err = c.checkDeadLetter(key, bytesOf(p.DeadLetter))
	case !hadDeadLetter:
		err = errorf("ERR MAXDELIVERIES needs DEADLETTER and a key for the entries that reach it, such as %s", suggestDeadLetter(key))
	}
	if err != nil {
		return err
	}
	if err := p.Check(group); err != nil {
		return replyError("ERR " + err.Error())
	}
	if p != g.Policy() {
		c.modified(s.object)
		s.SetPolicy(group, p, c.nowMs)
	}
	c.w.OK()
	return nil
}

func (c *call) checkDeadLetter(key, deadLetter []byte) error {
	switch {
	case string(key) == string(deadLetter):
		return errorf("ERR the dead-letter key must not be the stream itself: use one such as %s", suggestDeadLetter(key))
	case slots.Of(key) != slots.Of(deadLetter):
		return errorf("CROSSSLOT the dead-letter key must be in the same slot as the stream: use one such as %s", suggestDeadLetter(key))
	}
	if o := c.find(deadLetter); o != nil && !o.expired(c.nowMs) && o.value.kind() != kindStream {
		return errorf("WRONGTYPE the dead-letter key holds a %s: name a stream, or a key that is free", types[o.value.kind()].name)
	}
	return nil
}

// suggestDeadLetter returns a name in key's slot.
func suggestDeadLetter(key []byte) []byte {
	if len(quotable(key, maxQuotedBytes)) == len(key) {
		for _, format := range []string{"{%s}:dead", "%s:dead"} {
			if name := fmt.Appendf(nil, format, key); slots.Of(name) == slots.Of(key) {
				return name
			}
		}
	}
	return fmt.Appendf(nil, "{%d}:dead", slotTags()[slots.Of(key)])
}

func xpolicyGet(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	c.describe(s, func(s *stream.Stream, out *output) {
		limits, acked := s.Retention(), int64(1)
		if limits.Unacknowledged {
			acked = 0
		}
		out.Map(5)
		out.intField("maxage", limits.MaxAgeMs)
		out.intField("maxbytes", limits.MaxBytes)
		out.intField("maxlen", limits.MaxLen)
		out.intField("acked", acked)
		out.BulkString("groups")
		out.Map(s.PolicyCount())
		for name, p := range s.Policies() {
			out.Bulk(name)
			if out.policy(p); !out.more() {
				return
			}
		}
	})
	return nil
}

func (out *output) policy(p stream.Policy) {
	out.Map(6)
	out.intField("redeliver", p.RedeliverMs)
	out.BulkString("backoff-factor")
	out.BulkString(strconv.FormatFloat(max(p.Factor, 1), 'f', -1, 64))
	out.intField("backoff-max", p.MaxWaitMs)
	out.intField("maxdeliveries", p.MaxDeliveries)
	if out.BulkString("deadletter"); p.MaxDeliveries > 0 {
		out.BulkString(p.DeadLetter)
	} else {
		out.Nil()
	}
	out.intField("consumerttl", p.ConsumerTTLMs)
}
