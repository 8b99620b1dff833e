package engine

import "braid/engine/stream"

const (
	// jobEffort bounds each kind of a stream's work in one Tick, so that a backlog of one kind holds up no other.
	jobEffort stream.Effort = 1024
	// wakeEffort is what it costs to load and save a stream.
	wakeEffort stream.Effort = 4
	// retentionStepMs lets the trims of many appends, and of many streams, share a log entry.
	retentionStepMs = 250
)

// wakeStream does a step of a stream's background work.
func wakeStream(c *call, o *object) {
	s := o.value.(*streamValue)
	s.call, s.object, c.waking = c, o, s
	s.ExpireRecords(c.nowMs)
	s.Sweep()
	retentionMs, trimming := int64(stream.NeverMs), false
	if s.HasPlans() {
		c.tickEffort -= wakeEffort
		c.runJob(s.appendDue)
		c.runJob(s.tendGroups)
		length := s.Len()
		trimming = c.runJob(func(effort *stream.Effort) { retentionMs = s.Retain(c.nowMs, effort) })
		if s.Len() < length {
			c.modified(o)
		}
	}
	c.waking = nil
	s.scheduleWork()
	if trimming && retentionMs == 0 {
		s.WakeBy(0)
	}
	s.RetainBy(retentionMs)
}

// runJob reports whether job has used up its effort.
func (c *call) runJob(job func(*stream.Effort)) bool {
	left := jobEffort
	job(&left)
	c.tickEffort -= jobEffort - left
	c.behind = c.behind || left <= 0
	return left <= 0
}

// scheduleWork sets the stream's timer for whatever comes next, retention aside.
func (s *streamValue) scheduleWork() {
	if s.NeedsSweep() {
		s.WakeBy(0)
	} else if dueMs, found := s.NextExpiryMs(); found {
		// Whole seconds, so that a busy producer's records do not cost a log entry each.
		s.WakeBy(roundUp(dueMs, 1000))
	}
	if s.HasPlans() {
		s.WakeBy(min(s.NextScheduledMs(), s.NextGroupMs()))
	}
}

func roundUp(ms, stepMs int64) int64 { return (ms + stepMs - 1) / stepMs * stepMs }

// WakeBy implements stream.Store. What is overdue takes its turn behind the timers that are waiting.
func (s *streamValue) WakeBy(dueMs int64) {
	if c := s.call; dueMs != stream.NeverMs && c.waking != s {
		c.wakeBy(s.object, max(dueMs, c.nowMs))
	}
}

// RetainBy implements stream.Store.
func (s *streamValue) RetainBy(dueMs int64) {
	if dueMs != stream.NeverMs {
		s.WakeBy(roundUp(max(dueMs, s.call.nowMs+1), retentionStepMs))
	}
}
