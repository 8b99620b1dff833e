package engine

import "braid/engine/stream"

const maxPolls = 1 << 14

// polls holds the times of idle polls that were answered without a log entry.
// Only XINFO shows them, and losing them is harmless.
type polls map[poller]int64

type poller struct{ group, consumer uint64 }

func (p polls) memoryBytes() int { return 48 * len(p) }

// seenMs is when a consumer was last heard from.
func (p polls) seenMs(g *stream.Group, consumer stream.Consumer) int64 {
	return max(consumer.SeenMs, p[poller{g.Number(), consumer.Number}])
}

// seeIdle notes a consumer's command that got it nothing.
func (c *call) seeIdle(s *streamValue, g *stream.Group, name []byte) error {
	if !c.readOnly {
		g.See(name, c.nowMs, false)
		return nil
	}
	consumer, found := g.Consumer(name)
	if age := c.nowMs - consumer.SeenMs; !found || max(age, -age) >= g.UnloggedPollMs() {
		return errNeedsLog
	}
	cache := s.ensureCache()
	if cache.polls == nil || len(cache.polls) == maxPolls {
		cache.polls = polls{}
	}
	cache.polls[poller{g.Number(), consumer.Number}] = c.nowMs
	c.resized(s.object)
	return nil
}
