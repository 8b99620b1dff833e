package check

import (
	"fmt"
	"slices"

	"braid/jepsen/chaos/history"
)

// checkRaces shows that at most one XAPPEND wins: a winner lies right after the ID that it expected.
// And one does win, since a loser must name a later ID, which checkLinearizable holds it to.
func (c *checker) checkRaces() {
	for _, op := range c.Ops {
		if op.Kind != history.Race {
			continue
		}
		at, applied := c.position[op.Entries[0].Value], slices.ContainsFunc(op.Entries, c.holds)
		switch {
		case op.Conflict != nil && applied:
			c.report(OneWinner, op, fmt.Sprintf("it met a conflict, yet some of %v is in the stream", op.Entries))
		case op.Conflict != nil && *op.Conflict == op.After:
			c.report(OneWinner, op, fmt.Sprintf("it met a conflict with %v, which is what it expected", op.After))
		case applied && !c.isRun(at, op.Entries):
			c.report(OneWinner, op, fmt.Sprintf("the stream does not hold %v whole and in one piece", op.Entries))
		case applied && c.lastID(at) != op.After:
			c.report(OneWinner, op, fmt.Sprintf("it expected %v, and was appended after %v", op.After, c.lastID(at)))
		}
	}
}
