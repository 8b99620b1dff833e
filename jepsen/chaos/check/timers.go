package check

import (
	"fmt"

	"braid/jepsen/chaos/history"
)

// checkSchedule trusts checkOrigins that nothing appears twice. An entry's ID is no less than the
// log's clock when it was appended, so an ID below the due time is early whatever any clock did.
func (c *checker) checkSchedule() {
	cancelled, maybeCancelled := map[string]bool{}, map[string]bool{}
	for _, op := range c.uncertain(history.Cancel) {
		maybeCancelled[op.Entries[0].Value] = true
	}
	for _, op := range c.succeeded(history.Cancel) {
		entry := op.Entries[0]
		if op.Counter == 0 {
			continue
		}
		if cancelled[entry.Value] || c.holds(entry) {
			c.report(OnSchedule, op, fmt.Sprintf("it cancelled %q, which was also appended or cancelled before", entry.Value))
		}
		cancelled[entry.Value] = true
	}

	check := func(op history.Op, value string, dueMs uint64) {
		at, appeared := c.position[value]
		switch {
		case appeared && c.log[at].ID.Ms < dueMs:
			c.report(OnSchedule, op, fmt.Sprintf("%v was not due until %d", c.log[at], dueMs))
		case !appeared && op.Outcome == history.OK && !cancelled[value] && !maybeCancelled[value]:
			c.report(OnSchedule, op, fmt.Sprintf("%q was neither appended nor cancelled", value))
		}
	}
	for _, op := range c.Ops {
		if op.Kind == history.Schedule {
			check(op, op.Entries[0].Value, op.DueMs)
		}
		for _, waiting := range op.Waiting {
			check(op, waiting.Value, waiting.DueMs)
		}
	}
}
