package check

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"braid/jepsen/chaos/history"
)

const searchTimeout = time.Minute

// state stands for a stream and its counter. The stream is the first length entries of the log.
type state struct{ length, counter int }

// unmodelled operations concern the group alone.
var unmodelled = []history.Kind{history.CreateGroup, history.Ack, history.ListPending, history.SetPolicy, history.Take, history.ListDead}

func (c *checker) checkLinearizable() {
	var operations []porcupine.Operation
	for _, op := range c.Ops {
		end := op.Return
		switch {
		case slices.Contains(unmodelled, op.Kind):
			continue
		case op.Uncertain() && op.Kind.Appends() && slices.ContainsFunc(op.Entries, c.holds):
			end = math.MaxInt64
		case op.Outcome != history.OK:
			continue
		}
		operations = append(operations, porcupine.Operation{Input: &op, Call: int64(op.Call), Return: int64(end)})
	}
	model := porcupine.Model{
		Init: func() any { return state{} },
		Step: func(before, op, _ any) (bool, any) { return c.step(before.(state), op.(*history.Op)) },
	}
	result, info := porcupine.CheckOperationsVerbose(model, operations, searchTimeout)
	switch result {
	case porcupine.Ok:
	case porcupine.Unknown:
		c.report(Linearizable, c.Ops[0], fmt.Sprintf("no order was found in %v", searchTimeout))
	case porcupine.Illegal:
		c.explain(operations, info.PartialLinearizations()[0])
	}
}

func (c *checker) holds(entry history.Entry) bool {
	_, kept := c.position[entry.Value]
	return kept
}

func (c *checker) step(s state, op *history.Op) (bool, state) {
	count := len(op.Entries)
	switch op.Kind {
	case history.Append:
		return c.isRun(s.length, op.Entries), state{s.length + count, s.counter}
	case history.Race:
		if op.Conflict != nil {
			return *op.Conflict == c.lastID(s.length), s
		}
		return c.isRun(s.length, op.Entries), state{s.length + count, s.counter}
	case history.Watched:
		return c.isRun(s.length, op.Entries) && op.Length == s.length, state{s.length + count, s.counter}
	case history.Transaction:
		replied := op.Uncertain() || op.Length == s.length && op.Counter == s.counter+1
		return c.isRun(s.length, op.Entries) && replied, state{s.length + count, s.counter + 1}
	case history.Length:
		return op.Length == s.length, s
	case history.Counter:
		return op.Counter == s.counter, s
	case history.Final:
		return count == s.length, s
	case history.Read:
		start := c.firstAfter(op.After)
		return start <= s.length && count == min(op.Limit, s.length-start), s
	case history.Tail:
		return count == min(op.Limit, s.length) && c.isRun(s.length-count, op.Entries), s
	case history.Deliver:
		return count == 0 || count == min(op.Limit, s.length-c.position[op.Entries[0].Value]), s
	case history.Claim:
		return count == 0 || c.position[op.Entries[count-1].Value] < s.length, s
	}
	panic("no model for " + op.Kind)
}

// explain reports the first operation to return among those that the longest legal order leaves out.
func (c *checker) explain(operations []porcupine.Operation, orders [][]int) {
	var longest []int
	for _, order := range orders {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var s state
	placed := make([]bool, len(operations))
	for _, i := range longest {
		_, s = c.step(s, operations[i].Input.(*history.Op))
		placed[i] = true
	}
	stuck := -1
	for i, operation := range operations {
		if !placed[i] && (stuck < 0 || operation.Return < operations[stuck].Return) {
			stuck = i
		}
	}
	op := operations[stuck].Input.(*history.Op)
	c.report(Linearizable, *op, fmt.Sprintf("its result (length %d, counter %d, entries %v) fits no order; the longest reaches length %d and counter %d",
		op.Length, op.Counter, op.Entries[:min(len(op.Entries), 5)], s.length, s.counter))
}
