package engine

import (
	"braid/engine/stream"
	"braid/slots"
)

// deadLetterRetryMs is how often a dead-letter key that cannot take entries is tried again.
const deadLetterRetryMs = 1000

// redeliver gives a plain reader the pending entries that have fallen due.
func (d *delivery) redeliver(g *stream.Group) error {
	if !g.NeedsRedeliver(d.nowMs) {
		return nil
	}
	if d.readOnly {
		return errNeedsLog
	}
	rows := g.Redeliver(d.nowMs, jobEffort, func(e stream.Entry) bool {
		admitted := d.admits(e.Fields)
		if admitted {
			writeEntry(d.w, 2, e)
		}
		return admitted
	})
	for i, row := range rows {
		if rows[i] = redelivered(row); g.LastDelivered().Less(row.ID) {
			if d.early == nil {
				d.early = map[stream.ID]bool{}
			}
			d.early[row.ID] = true
		}
	}
	d.assign(g, rows, true)
	return nil
}

// tendGroups does what the groups' policies have due.
func (s *streamValue) tendGroups(effort *stream.Effort) {
	for c := s.call; *effort > 0; *effort -= wakeEffort {
		name, g := s.DueGroup(c.nowMs)
		if g == nil {
			return
		}
		g.FileRuns(c.nowMs, effort)
		doomedMs := c.nowMs
		if !s.buryDoomed(name, g, effort) {
			doomedMs += deadLetterRetryMs
		}
		g.ExpireConsumers(c.nowMs, effort)
		if g.HasRetries(c.nowMs) {
			c.signal(s.object)
		}
		g.Rest(c.nowMs, doomedMs)
	}
}

// buryDoomed acknowledges the rows that no reader will get, each in one step with its dead letter if
// the group has those. It reports false if the dead-letter key cannot take them: then they stay pending.
func (s *streamValue) buryDoomed(name []byte, g *stream.Group, effort *stream.Effort) bool {
	c, policy := s.call, g.Policy()
	var fields [][]byte
	for rows := g.DoomedRows(c.nowMs, effort); len(rows) > 0; rows = g.DoomedRows(c.nowMs, effort) {
		var dead *streamValue
		if policy.MaxDeliveries > 0 {
			if dead = s.deadLetterStream(bytesOf(policy.DeadLetter)); dead == nil {
				return false
			}
		}
		ids, finder := make([]stream.ID, 0, usualBatch), s.Finder()
		for _, row := range rows {
			if *effort <= 0 || dead != nil && dead.LastID == stream.MaxID {
				break
			}
			var own []byte
			if dead != nil {
				if own, fields = finder.Fields(row.ID), fields[:0]; own != nil {
					fields = storedFields(fields, own)
				}
				fields = stream.AppendOrigin(fields, name, row)
				c.addEntry(dead, generatedID(dead.LastID, c.nowMs), fields)
			}
			ids = append(ids, row.ID)
			effort.Spend(len(own))
		}
		g.Acknowledge(ids...)
	}
	return true
}

// deadLetterStream finds or makes the stream for dead letters of s, or returns nil if key cannot take any for now.
// Since the policy was set, RENAME or COPY may have moved s to that key, or to another slot.
func (s *streamValue) deadLetterStream(key []byte) *streamValue {
	c := s.call
	if c.diskIsFull() || string(key) == s.object.name || !c.owns(slots.Of(key)) {
		return nil
	}
	if o := c.find(key); o != nil && o.expired(c.nowMs) {
		c.remove(o)
	}
	switch dead, err := c.lookupStream(key); {
	case err != nil, dead != nil && dead.LastID == stream.MaxID:
		return nil
	case dead == nil:
		return c.createStream(key)
	default:
		return dead
	}
}
