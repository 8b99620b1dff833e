package workload

import (
	"errors"
	"fmt"
	"slices"

	"braid/jepsen/chaos/history"
)

type role struct {
	name string
	step func(*client, *stream)
}

// A plan is what the clients of a lane do.
type plan struct {
	work  history.Work
	roles []role
	// pauses is the mean number of them between a client's steps.
	pauses int64
	// settle brings a stream to rest at the end, or returns an error to be called again.
	settle func(*client, *stream) error
}

var (
	producer = role{"producer", (*client).produce}
	reader   = role{"reader", (*client).peek}
	follower = role{"follower", (*client).follow}
	consumer = role{"consumer", (*client).consume}
	racer    = role{"racer", (*client).race}
	worker   = role{"worker", (*client).work}

	// The first is the one that Redis can do.
	plans = []plan{
		{history.Plain, []role{producer, producer, {"transactor", (*client).transact}, reader, follower, consumer, consumer}, 1, (*client).drain},
		{history.Races, []role{racer, racer, racer}, 1, func(*client, *stream) error { return nil }},
		{history.Jobs, []role{producer, worker, worker}, 3, (*client).finishJobs},
		{history.Timers, []role{{"scheduler", (*client).plan}, follower}, 2, (*client).emptySchedule},
	}
)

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

// everything is a limit that no stream reaches.
const everything = 100 * opsPerStream

// conclude settles the stream, and reads it.
func (c *client) conclude(s *stream) error {
	length := c.length(s)
	if err := unanswered(length); err != nil {
		return err
	}
	settle := plans[slices.IndexFunc(plans, func(p plan) bool { return p.work == s.work })].settle
	if err := settle(c, s); err != nil {
		return err
	}
	final := c.final(s)
	if len(final.Entries) > length.Length {
		return errors.New("an entry arrived meanwhile")
	}
	return unanswered(final)
}

// drain delivers what is left, and reads the pending list and the counter.
func (c *client) drain(s *stream) error {
	if err := c.ensure(s, history.CreateGroup, c.createGroup); err != nil {
		return err
	}
	if err := unanswered(c.deliver(s, everything, false)); err != nil {
		return err
	}
	if err := unanswered(c.listPending(s, everything)); err != nil {
		return err
	}
	return unanswered(c.counter(s))
}

// ensure does not repeat what has succeeded, since that would hide its loss.
func (c *client) ensure(s *stream, kind history.Kind, do func(*stream) history.Op) error {
	if slices.ContainsFunc(s.ops, func(op history.Op) bool { return op.Kind == kind && op.Outcome == history.OK }) {
		return nil
	}
	return unanswered(do(s))
}

// unanswered leaves an unexpected error to the checker.
func unanswered(op history.Op) error {
	if op.Outcome == history.Refused || op.Outcome == history.Unknown {
		return fmt.Errorf("%v", op)
	}
	return nil
}
