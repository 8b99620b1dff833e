// Package check finds broken promises in a history.
//
// Every value is unique and nothing is trimmed, so a stream's final content gives the one order
// that all else must agree with. That makes each check, linearizability included, cheap.
package check

import (
	"fmt"
	"slices"
	"time"

	"braid/jepsen/chaos/history"
)

// Rule is a promise.
type Rule string

// The invariants, then what is asked of the servers as processes.
const (
	NoLoss        Rule = "I1 nothing acknowledged or read is lost"
	NoDuplicate   Rule = "I2 nothing is duplicated, and nothing refused appears"
	OneOrder      Rule = "I3 all readers see one order, without gaps"
	RisingIDs     Rule = "I4 IDs rise"
	DeliveredOnce Rule = "I5 a group delivers each entry once"
	AckIsFinal    Rule = "I6 an acknowledged entry stays so"
	Linearizable  Rule = "I7 each stream is linearizable"
	EqualReplicas Rule = "I8 replicas are equal"
	OneWinner     Rule = "I9 of racing XAPPENDs exactly one wins, whole"
	OneEnd        Rule = "I10 each entry is acknowledged or dead-lettered, once"
	OnSchedule    Rule = "I11 a scheduled entry appears unless cancelled, and never early"

	KnownErrors Rule = "every error is a documented one"
	StaysUp     Rule = "a node stops only when it must, and says why"
	Heals       Rule = "the cluster heals by itself"
)

// Violation is a rule that was broken one or more times, by one stream, shard or node.
type Violation struct {
	Rule    Rule
	Subject string
	At      time.Duration // of the first case, from the start of the run
	Detail  string        // of the first case
	Cases   int
}

func (v Violation) String() string {
	text := fmt.Sprintf("[%s] %s at %.3f s: %s", v.Rule, v.Subject, v.At.Seconds(), v.Detail)
	if v.Cases > 1 {
		text += fmt.Sprintf(" (and %d more)", v.Cases-1)
	}
	return text
}

type checker struct {
	history.Stream
	log        []history.Entry
	position   map[string]int // in log, by value
	violations []Violation
}

// Stream checks every invariant but I8. The history must end as workload.Conclude ends it.
// The Cases of a NoLoss violation are the entries lost.
func Stream(stream history.Stream) []Violation {
	c := &checker{Stream: stream, position: map[string]int{}}
	for _, op := range c.Ops {
		if op.Outcome == history.Unexpected {
			c.report(KnownErrors, op, "the error is neither a refusal nor an unknown outcome")
		}
	}
	final, found := c.last(history.Final)
	if !found {
		c.report(NoLoss, history.Op{Kind: history.Final}, "the stream was not read at the end")
		return c.violations
	}
	c.log = final.Entries
	for i, entry := range slices.Backward(c.log) {
		c.position[entry.Value] = i
	}

	before := len(c.violations)
	c.checkLoss()
	c.checkOrigins(final)
	c.checkIDs()
	if len(c.violations) > before {
		return c.violations // the rest trusts the log, and would only repeat these
	}
	c.checkOrder()
	c.checkRaces()
	if len(c.violations) == before && c.Work != history.Timers { // whose entries no client appends
		c.checkLinearizable()
	}
	switch c.Work {
	case history.Plain:
		c.checkDeliveries()
		c.checkPending()
	case history.Jobs:
		c.checkEnds()
	case history.Timers:
		c.checkSchedule()
	}
	c.checkAcks()
	return c.violations
}

func (c *checker) report(rule Rule, op history.Op, problem string) {
	if i := slices.IndexFunc(c.violations, func(v Violation) bool { return v.Rule == rule }); i >= 0 {
		c.violations[i].Cases++
		return
	}
	c.violations = append(c.violations, Violation{rule, c.Key, op.Return, fmt.Sprintf("%v: %s", op, problem), 1})
}

// succeeded returns the operations of some kinds that were answered, and not with a conflict.
func (c *checker) succeeded(kinds ...history.Kind) []history.Op {
	var ops []history.Op
	for _, op := range c.Ops {
		if op.Outcome == history.OK && op.Conflict == nil && slices.Contains(kinds, op.Kind) {
			ops = append(ops, op)
		}
	}
	return ops
}

// uncertain returns the operations of a kind that may have been applied.
func (c *checker) uncertain(kind history.Kind) []history.Op {
	return slices.DeleteFunc(slices.Clone(c.Ops), func(op history.Op) bool { return op.Kind != kind || !op.Uncertain() })
}

func (c *checker) last(kind history.Kind) (op history.Op, found bool) {
	ops := c.succeeded(kind)
	if len(ops) == 0 {
		return op, false
	}
	return ops[len(ops)-1], true
}

// lastID is that of the stream when it had some length.
func (c *checker) lastID(length int) history.ID {
	if length == 0 {
		return history.ID{}
	}
	return c.log[length-1].ID
}

// firstAfter is the position of the first entry with a greater ID.
func (c *checker) firstAfter(id history.ID) int {
	i, found := slices.BinarySearchFunc(c.log, id, func(e history.Entry, id history.ID) int { return e.ID.Compare(id) })
	if found {
		i++
	}
	return i
}
