package engine

import "braid/engine/stream"

const (
	// jobEffort bounds each kind of a stream's work in one Tick, so that a backlog of one kind holds up no other.
	jobEffort stream.Effort = 1024
	// wakeEffort is what it costs to load and save a stream.
	wakeEffort stream.Effort = 4
)

// wakeStream does a step of a stream's background work.
func wakeStream(c *call, o *object) {
	s := o.value.(*streamValue)
	s.call, s.object, c.waking = c, o, s
	s.ExpireRecords(c.nowMs)
	s.Sweep()
	if s.HasPlans() {
		c.tickEffort -= wakeEffort
		c.runJob(s.appendDue)
	}
	c.waking = nil
	s.scheduleWork()
}

func (c *call) runJob(job func(*stream.Effort)) {
	left := jobEffort
	job(&left)
	c.tickEffort -= jobEffort - left
	c.behind = c.behind || left <= 0
}

// scheduleWork sets the stream's timer for whatever comes next.
func (s *streamValue) scheduleWork() {
	if s.NeedsSweep() {
		s.WakeBy(0)
	} else if dueMs, found := s.NextExpiryMs(); found {
		// Whole seconds, so that a busy producer's records do not cost a log entry each.
		s.WakeBy(roundUp(dueMs, 1000))
	}
	if s.HasPlans() {
		s.WakeBy(s.NextScheduledMs())
	}
}

func roundUp(ms, stepMs int64) int64 { return (ms + stepMs - 1) / stepMs * stepMs }

// WakeBy asks for a step of background work. What is overdue takes its turn behind the timers that are waiting.
func (s *streamValue) WakeBy(dueMs int64) {
	if c := s.call; dueMs != stream.NeverMs && c.waking != s {
		c.wakeBy(s.object, max(dueMs, c.nowMs))
	}
}
