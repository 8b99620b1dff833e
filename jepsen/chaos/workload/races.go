package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos/history"
)

// race sends an XAPPEND on the same beat as the lane's other racers, and with the same expected ID.
func (c *client) race(s *stream) {
	op := history.Op{Kind: history.Race, After: s.learn(history.ID{})}
	command := []any{"XAPPEND", s.key, op.After.String()}
	for range 1 + c.random.IntN(3) {
		entry := c.newEntry()
		op.Entries, command = append(op.Entries, entry), slices.Concat(command, []any{"ENTRY", 2}, fields(entry))
	}
	beat := 4 * c.Pause
	time.Sleep(beat - time.Since(c.Start)%beat)
	op = c.do(s, op, func(ctx context.Context, op *history.Op) error { return takeRace(op, c.redis.Do(ctx, command...)) })
	if op.Conflict != nil {
		s.learn(*op.Conflict)
	}
	for _, entry := range op.Added() {
		s.learn(entry.ID)
	}
}

func takeRace(op *history.Op, reply *redis.Cmd) error {
	ids, err := reply.StringSlice()
	if err != nil {
		actual, lost := strings.CutPrefix(err.Error(), "CONFLICT ")
		if !lost {
			return err
		}
		op.Conflict = new(history.ID)
		return op.Conflict.UnmarshalText([]byte(actual))
	}
	if len(ids) != len(op.Entries) {
		return fmt.Errorf("%d entries got the IDs %v", len(op.Entries), ids)
	}
	for i, id := range ids {
		if err := op.Entries[i].ID.UnmarshalText([]byte(id)); err != nil {
			return err
		}
	}
	return nil
}

// learn returns the highest ID that has been learnt.
func (s *stream) learn(id history.ID) history.ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id.Compare(s.lastID) > 0 {
		s.lastID = id
	}
	return s.lastID
}
