package workload

import (
	"errors"
	"fmt"
	"slices"

	"braid/jepsen/chaos/history"
)

// roles lists the clients of one lane.
var roles = []struct {
	name string
	step func(*client, *stream)
}{
	{"producer", (*client).produce},
	{"producer", (*client).produce},
	{"transactor", (*client).transact},
	{"reader", (*client).peek},
	{"follower", (*client).follow},
	{"consumer", (*client).consume},
	{"consumer", (*client).consume},
}

func (c *client) produce(s *stream) {
	if c.oneIn(4) {
		c.appendPipeline(s, 2+c.random.IntN(4))
	} else {
		c.appendPipeline(s, 1)
	}
}

func (c *client) transact(s *stream) {
	if c.oneIn(2) {
		c.transaction(s)
	} else {
		c.watchedAppend(s)
	}
}

func (c *client) peek(s *stream) {
	switch c.random.IntN(3) {
	case 0:
		c.length(s)
	case 1:
		c.counter(s)
	default:
		c.tail(s)
	}
}

func (c *client) follow(s *stream) {
	if c.following != s.key {
		c.following, c.cursor = s.key, history.ID{}
	}
	if op := c.read(s, c.cursor, !c.oneIn(3)); op.Outcome == history.OK && len(op.Entries) > 0 {
		c.cursor = op.Entries[len(op.Entries)-1].ID
	}
}

// consume leaves some entries unacknowledged, for others to claim.
func (c *client) consume(s *stream) {
	var got history.Op
	switch {
	case !s.hasGroup.Load():
		s.hasGroup.CompareAndSwap(false, c.createGroup(s).Outcome == history.OK)
	case c.oneIn(12):
		c.listPending(s, 20)
	case c.oneIn(6):
		got = c.claim(s)
	default:
		got = c.deliver(s, 1+c.random.IntN(20), c.oneIn(2))
	}
	if got.Outcome == history.OK && len(got.Entries) > 0 && !c.oneIn(5) {
		c.ack(s, got.Entries)
	}
}

// conclude drains the group, and reads the pending list, the counter and the stream.
func (c *client) conclude(s *stream) error {
	const everything = 100 * opsPerStream
	// A group that was made is not made again, since that would hide its loss.
	made := slices.ContainsFunc(s.ops, func(op history.Op) bool { return op.Kind == history.CreateGroup && op.Outcome == history.OK })
	steps := []func(*stream) history.Op{
		c.length,
		func(s *stream) history.Op { return c.deliver(s, everything, false) },
		func(s *stream) history.Op { return c.listPending(s, everything) },
		c.counter,
		c.final,
	}
	if !made {
		steps = slices.Insert(steps, 0, c.createGroup)
	}
	length := 0
	for _, step := range steps {
		switch op := step(s); {
		case op.Outcome == history.Refused || op.Outcome == history.Unknown:
			return fmt.Errorf("%v", op)
		case op.Kind == history.Length:
			length = op.Length
		case op.Kind == history.Final && len(op.Entries) > length:
			return errors.New("an unanswered append arrived meanwhile")
		}
	}
	return nil
}
