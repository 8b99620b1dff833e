package workload

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos/history"
)

const (
	firstWait   = 150 * time.Millisecond
	longestWait = 400 * time.Millisecond
)

func (s *stream) deadKey() string { return "{" + s.key + "}:dead" }

// work acknowledges most jobs at once. It leaves the hard ones to come back and die, or stalls and
// then acknowledges them too, which races with their redelivery and their death.
func (c *client) work(s *stream) {
	switch {
	case !s.hasGroup.Load():
		s.hasGroup.CompareAndSwap(false, c.createGroup(s).Outcome == history.OK)
	case !s.hasPolicy.Load():
		s.hasPolicy.CompareAndSwap(false, c.setPolicy(s).Outcome == history.OK)
	default:
		jobs := c.deliver(s, 1+c.random.IntN(10), c.oneIn(2)).Entries
		stalls := len(jobs) > 0 && c.oneIn(5)
		if stalls {
			time.Sleep(time.Duration(c.random.Int64N(2 * int64(longestWait))))
		}
		for i, job := range jobs {
			// One at a time, so that the reply says whether this job ended here.
			if hard := crc32.ChecksumIEEE([]byte(job.Value))%4 == 0; (stalls || !hard) && c.ack(s, jobs[i:i+1]).Outcome != history.OK {
				return
			}
		}
	}
}

func (c *client) setPolicy(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.SetPolicy}, func(ctx context.Context, _ *history.Op) error {
		return c.redis.Do(ctx, "XPOLICY", "GROUP", s.key, history.Group, "REDELIVER", firstWait.Milliseconds(),
			"BACKOFF", 2, longestWait.Milliseconds(), "MAXDELIVERIES", history.MaxDeliveries, "DEADLETTER", s.deadKey()).Err()
	})
}

// finishJobs acknowledges what the group hands out, until nothing is pending. So a job that is
// neither redelivered nor dead-lettered keeps the stream from coming to rest.
func (c *client) finishJobs(s *stream) error {
	if err := c.ensure(s, history.CreateGroup, c.createGroup); err != nil {
		return err
	}
	if err := c.ensure(s, history.SetPolicy, c.setPolicy); err != nil {
		return err
	}
	taken := c.deliver(s, everything, false)
	if err := unanswered(taken); err != nil {
		return err
	}
	for i := range taken.Entries {
		c.ack(s, taken.Entries[i:i+1])
	}
	pending := c.listPending(s, everything)
	if err := unanswered(pending); err != nil {
		return err
	}
	for _, line := range pending.Pending {
		if line.Idle <= 0 { // delivered by a clock that was ahead, and rightly not due for up to a year
			c.ack(s, []history.Entry{{ID: line.ID}})
		}
	}
	switch {
	case len(pending.Pending) > 0:
		return fmt.Errorf("%d jobs are neither redelivered nor dead-lettered, such as %+v", len(pending.Pending), pending.Pending[0])
	case len(taken.Entries) > 0:
		return errors.New("jobs keep coming")
	}
	return unanswered(c.listDead(s))
}

func (c *client) listDead(s *stream) history.Op {
	return c.do(s, history.Op{Kind: history.ListDead}, func(ctx context.Context, op *history.Op) error {
		messages, err := c.redis.XRange(ctx, s.deadKey(), "-", "+").Result()
		for _, message := range messages {
			letter, err := deadLetter(message)
			if err != nil {
				return fmt.Errorf("the dead letter %s: %w", message.ID, err)
			}
			op.Dead = append(op.Dead, letter)
		}
		return err
	})
}

func deadLetter(message redis.XMessage) (letter history.DeadLetter, err error) {
	take := func(field string) string {
		defer delete(message.Values, field)
		return fmt.Sprint(message.Values[field])
	}
	letter.Group = take("group")
	letter.Deliveries, err = strconv.Atoi(take("deliveries"))
	err = errors.Join(err, letter.Original.ID.UnmarshalText([]byte(take("original_id"))))
	letter.Original.Value = valueOf(message.Values)
	return letter, err
}
