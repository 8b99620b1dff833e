package stream

import "unsafe"

// plans is what only a stream with a schedule or a policy has: the work that it does by itself.
type plans struct {
	suspended bool
	schedule  schedule
	retention retention

	governed      table // the names of the groups with a policy
	governedCount int
	agenda        table // due time and number, for those of them that have work ahead
}

func (s *Stream) plans() *plans {
	if s.extras == nil {
		return nil
	}
	return s.extras.plans
}

func (s *Stream) ensurePlans() *plans {
	x := s.ensureExtras()
	if x.plans == nil {
		x.plans = new(plans)
		for _, t := range x.plans.tables() {
			t.space = &x.space
		}
	}
	return x.plans
}

func (p *plans) tables() [3]*table { return [...]*table{&p.schedule.inline, &p.governed, &p.agenda} }

func (p *plans) encode(dst []byte) []byte {
	dst = appendUints(p.retention.encode(p.schedule.encode(appendFlag(dst, p.suspended))), uint64(p.governedCount))
	for _, t := range p.tables() {
		dst = t.encode(dst)
	}
	return dst
}

func (p *plans) decode(d *decoder) {
	p.suspended = d.flag()
	p.schedule.decode(d)
	p.retention.decode(d)
	p.governedCount = d.int()
	for _, t := range p.tables() {
		t.decode(d)
	}
}

func (p *plans) memoryBytes() int {
	n := int(unsafe.Sizeof(*p))
	for _, t := range p.tables() {
		n += t.memoryBytes()
	}
	return n
}

// Suspend stops the schedule and the policies of a stream that is not whole yet, or starts them again.
func (s *Stream) Suspend(suspended bool) {
	if p := s.plans(); p != nil {
		p.suspended = suspended
	}
}

// HasPlans reports whether the stream may have a schedule or a policy to act on.
func (s *Stream) HasPlans() bool { return s.plans() != nil && !s.plans().suspended }

// firstDueMs is the first time from fromMs on in a table whose keys start with one.
func (t *table) firstDueMs(fromMs int64) int64 {
	from := wordKey(uint64(fromMs))
	if first, found := t.ceiling(from[:]); found {
		return int64(word(first.key, 0))
	}
	return NeverMs
}
