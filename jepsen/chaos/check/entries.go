package check

import (
	"fmt"
	"slices"

	"braid/jepsen/chaos/history"
)

var (
	appending = []history.Kind{history.Append, history.Transaction, history.Watched, history.Race}
	reading   = []history.Kind{history.Read, history.Tail, history.Deliver, history.Claim, history.Final}
	showing   = slices.Concat(appending, reading)
)

func (c *checker) checkLoss() {
	lost := map[string]bool{}
	for _, op := range slices.Concat(c.succeeded(showing...), c.succeeded(history.Take)) {
		for _, entry := range op.Entries {
			if _, kept := c.position[entry.Value]; !kept && !lost[entry.Value] {
				lost[entry.Value] = true
				c.report(NoLoss, op, fmt.Sprintf("%v is not in the stream at the end", entry))
			}
		}
	}
}

// checkOrigins traces each entry to one append that may have been applied.
func (c *checker) checkOrigins(final history.Op) {
	origins := map[string]history.Op{}
	for _, op := range c.Ops {
		if op.Kind.Appends() || op.Kind == history.Schedule {
			for _, entry := range op.Entries {
				origins[entry.Value] = op
			}
		}
	}
	for i, entry := range c.log {
		switch origin, sent := origins[entry.Value]; {
		case !sent:
			c.report(NoDuplicate, final, fmt.Sprintf("nobody wrote %v", entry))
		case origin.Outcome == history.Refused:
			c.report(NoDuplicate, origin, fmt.Sprintf("%v is in the stream", entry))
		case c.position[entry.Value] != i:
			c.report(NoDuplicate, origin, fmt.Sprintf("%v is also at %v", entry, c.log[c.position[entry.Value]].ID))
		}
	}
}

func (c *checker) checkIDs() {
	values := map[history.ID]string{}
	for _, op := range c.succeeded(showing...) {
		for i, entry := range op.Entries {
			if i > 0 && entry.ID.Compare(op.Entries[i-1].ID) <= 0 {
				c.report(RisingIDs, op, fmt.Sprintf("%v comes after %v", entry, op.Entries[i-1]))
			}
			if value, seen := values[entry.ID]; seen && value != entry.Value {
				c.report(OneOrder, op, fmt.Sprintf("%v was %q before", entry, value))
			}
			values[entry.ID] = entry.Value
			if at, kept := c.position[entry.Value]; kept && !slices.Contains(c.log[at:], entry) {
				c.report(OneOrder, op, fmt.Sprintf("%v is at %v in the end", entry, c.log[at].ID))
			}
		}
	}
	eachInversion(c.succeeded(appending...), func(earlier, later history.Op) {
		c.report(RisingIDs, later, fmt.Sprintf("%v is not above what %v got earlier", later.Entries[0], earlier))
	})
}

// eachInversion finds the operations whose entries are not above those of one that had already returned.
func eachInversion(ops []history.Op, found func(earlier, later history.Op)) {
	ops = slices.DeleteFunc(ops, func(op history.Op) bool { return len(op.Entries) == 0 })
	for i := range ops {
		for j := range ops {
			earlier, later := &ops[j], &ops[i]
			if earlier.Return < later.Call && earlier.Entries[len(earlier.Entries)-1].ID.Compare(later.Entries[0].ID) >= 0 {
				found(*earlier, *later)
				break
			}
		}
	}
}

func (c *checker) checkOrder() {
	for _, op := range c.succeeded(history.Read, history.Tail) {
		if len(op.Entries) == 0 {
			continue
		}
		start := c.position[op.Entries[0].Value]
		if op.Kind == history.Read {
			start = c.firstAfter(op.After)
		}
		if !c.isRun(start, op.Entries) {
			c.report(OneOrder, op, fmt.Sprintf("%v is not what the stream holds from position %d", op.Entries, start))
		}
	}
	for _, op := range c.Ops {
		if op.Follows == "" {
			continue
		}
		at, kept := c.position[op.Entries[0].Value]
		if previous, both := c.position[op.Follows]; kept && both && at < previous {
			c.report(OneOrder, op, fmt.Sprintf("%v passed %v, which was sent before it", c.log[at], c.log[previous]))
		}
	}
}

// isRun reports whether the log holds exactly these values from a position on.
func (c *checker) isRun(start int, entries []history.Entry) bool {
	return slices.EqualFunc(c.log[start:min(len(c.log), start+len(entries))], entries,
		func(a, b history.Entry) bool { return a.Value == b.Value })
}
