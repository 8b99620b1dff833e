package engine

import "braid/engine/stream"

// holding adds up the room that busy capped streams want for their chunks, in each period between two
// write-backs. Unless all of it fits, held chunks are written anyway, later and at a higher cost.
type holding struct {
	period                 uint64
	bytes, bytesLastPeriod int
}

// want counts a stream once in a period, and returns what all want.
func (h *holding) want(period uint64, cache *streamCache, lifeBytes int) int {
	if h.period != period {
		h.period, h.bytes, h.bytesLastPeriod = period, 0, h.bytes
	}
	if cache.heldIn != period {
		cache.heldIn = period
		h.bytes += lifeBytes
	}
	return max(h.bytes, h.bytesLastPeriod)
}

// Hold implements stream.Store.
func (s *streamValue) Hold(key stream.Key, page stream.Page, lifeBytes int) (held bool) {
	c := s.call
	roomBytes := c.budgetBytes * transitSixteenths / cacheSixteenths
	if lifeBytes >= roomBytes {
		return false
	}
	wanted := c.holding.want(c.writeBacks+1, s.ensureCache(), lifeBytes)
	if held = c.dirtyGoal == 0 && max(wanted, c.dirtyBytes) < roomBytes; held {
		s.attachPage(key, page)
		s.Changed(key, page)
	}
	return held
}
