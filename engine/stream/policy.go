package stream

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"unsafe"
)

const (
	// MaxFactor bounds a backoff's factor.
	MaxFactor = 1000
	// MaxPolicyNameBytes bounds the names of a group with a policy and of its dead-letter key.
	MaxPolicyNameBytes = 4 << 10
)

// Policy is what a group does by itself. A zero turns a setting off.
type Policy struct {
	RedeliverMs   int64
	Factor        float64 // multiplies the wait at each delivery
	MaxWaitMs     int64
	MaxDeliveries int64
	DeadLetter    string // a key, if MaxDeliveries is set
	ConsumerTTLMs int64
}

// Check tells a user why a group of that name cannot have p, whose integers are in range.
func (p Policy) Check(group []byte) error {
	switch {
	case p.Factor != 0 && !(p.Factor >= 1 && p.Factor <= MaxFactor):
		return errors.New("the factor of BACKOFF must be a number from 1 to 1000, or 0 to turn it off")
	case p.MaxWaitMs != 0 && p.MaxWaitMs < p.RedeliverMs:
		return errors.New("the max-ms of BACKOFF must be at least the time of REDELIVER, or 0 for no limit")
	case p != Policy{} && max(len(group), len(p.DeadLetter)) > MaxPolicyNameBytes:
		return errors.New("the names of a group with a policy and of its dead-letter key are limited to 4096 bytes")
	}
	return nil
}

// waitMs is how long an entry stays pending after so many deliveries. It only multiplies,
// since math.Pow and fused operations round differently on different processors.
func (p *Policy) waitMs(deliveries int64) int64 {
	wait, power := float64(p.RedeliverMs), max(p.Factor, 1)
	for n := deliveries - 1; n > 0; n >>= 1 {
		if n&1 != 0 {
			wait *= power
		}
		power *= power
	}
	if p.MaxWaitMs != 0 {
		wait = min(wait, float64(p.MaxWaitMs))
	}
	return int64(math.Round(min(wait, MaxMs)))
}

// after is a time that a client may have chosen, plus a duration.
func after(ms, waitMs int64) int64 { return min(max(ms, 0), math.MaxInt64/2) + waitMs }

// groupPlan is a group's policy, and the indexes that serve it. They are filled in the
// background, so that a new policy drops them and starts again at a fixed cost.
type groupPlan struct {
	Policy
	space
	group   []byte // its name
	sinceMs int64
	dueMs   int64 // of its row in the stream's agenda
	filing
	watching
}

func (p *groupPlan) tables() [5]*table {
	return [...]*table{&p.retries, &p.doomed, &p.places, &p.idle, &p.overdue}
}

func newGroupPlan() *groupPlan {
	p := &groupPlan{dueMs: NeverMs}
	for _, t := range p.tables() {
		t.space = &p.space
	}
	return p
}

func (p *groupPlan) encode(dst []byte) []byte {
	dst = appendUints(p.space.encode(dst), uint64(p.RedeliverMs), math.Float64bits(p.Factor), uint64(p.MaxWaitMs),
		uint64(p.MaxDeliveries), uint64(p.ConsumerTTLMs), uint64(p.sinceMs), uint64(p.dueMs), p.watchedTo)
	dst = appendBytes(appendBytes(appendBytes(dst, []byte(p.DeadLetter)), p.group), p.filedTo[:])
	for _, t := range p.tables() {
		dst = t.encode(dst)
	}
	return dst
}

// decode keeps d's bytes.
func (p *groupPlan) decode(d *decoder) {
	p.space.decode(d)
	p.RedeliverMs, p.Factor, p.MaxWaitMs = int64(d.uint()), math.Float64frombits(d.uint()), int64(d.uint())
	p.MaxDeliveries, p.ConsumerTTLMs = int64(d.uint()), int64(d.uint())
	p.sinceMs, p.dueMs, p.watchedTo = int64(d.uint()), int64(d.uint()), d.uint()
	p.DeadLetter, p.group = string(d.bytes()), d.bytes()
	d.require(copy(p.filedTo[:], d.bytes()) == len(p.filedTo))
	for _, t := range p.tables() {
		t.decode(d)
	}
}

func (p *groupPlan) memoryBytes() int {
	n := int(unsafe.Sizeof(*p)) + len(p.DeadLetter) + len(p.group)
	for _, t := range p.tables() {
		n += t.memoryBytes()
	}
	return n
}

// Policy returns g's policy, which is zero if it has none.
func (g *Group) Policy() Policy {
	if g.plan == nil {
		return Policy{}
	}
	return g.plan.Policy
}

// SetPolicy gives a group that exists a policy that has passed Check. It applies to what is pending already.
func (s *Stream) SetPolicy(group []byte, policy Policy, nowMs int64) {
	g := s.Group(group)
	if policy == g.Policy() {
		return
	}
	g.dropPlan()
	if g.changed(); policy == (Policy{}) {
		return
	}
	p, all := newGroupPlan(), s.ensurePlans()
	p.Policy, p.group, p.sinceMs, p.stream, p.id = policy, bytes.Clone(group), nowMs, s, s.extras.newSpace()
	all.governed.put(group, nil)
	all.governedCount++
	g.plan = p
	g.wakeBy(0)
}

func (g *Group) dropPlan() {
	if g.plan == nil {
		return
	}
	g.setDue(NeverMs)
	if g.plan.pages > 0 {
		g.plan.drop()
	}
	all := g.stream.plans()
	all.governed.delete(g.plan.group)
	all.governedCount--
	g.plan = nil
}

// PolicyCount is the number of groups with a policy.
func (s *Stream) PolicyCount() int {
	if p := s.plans(); p != nil {
		return p.governedCount
	}
	return 0
}

// Policies yields the groups' names and policies, in the order of the names.
func (s *Stream) Policies() iter.Seq2[[]byte, Policy] {
	return func(yield func([]byte, Policy) bool) {
		if p := s.plans(); p != nil {
			p.governed.ascend(nil, func(name, _ []byte) bool { return yield(name, s.Group(name).Policy()) })
		}
	}
}

// dueKey is the key of a table that is ordered by time.
func dueKey(dueMs int64, number uint64) []byte {
	return appendWord(appendWord(make([]byte, 0, 2*wordBytes), uint64(dueMs)), number)
}

// wakeBy has g come up in the agenda by dueMs. While entries are acknowledged in time, it changes nothing.
func (g *Group) wakeBy(dueMs int64) {
	if dueMs < g.plan.dueMs {
		g.setDue(dueMs)
	}
	g.stream.store.WakeBy(dueMs)
}

func (g *Group) setDue(dueMs int64) {
	agenda := &g.stream.plans().agenda
	agenda.delete(dueKey(g.plan.dueMs, g.id))
	if g.plan.dueMs = dueMs; dueMs != NeverMs {
		agenda.put(dueKey(dueMs, g.id), nil)
	}
	g.changed()
	g.stream.store.HeaderChanged()
}

// NextGroupMs is when DueGroup will have one.
func (s *Stream) NextGroupMs() int64 { return s.plans().agenda.firstDueMs(0) }

// DueGroup returns a group whose policy may have work to do, or nil. Do that work, then call Rest.
func (s *Stream) DueGroup(nowMs int64) (name []byte, g *Group) {
	first, found := s.plans().agenda.ceiling(nil)
	if !found || int64(word(first.key, 0)) > nowMs {
		return nil, nil
	}
	g = s.GroupByNumber(word(first.key, 1))
	return g.plan.group, g
}

// Rest moves g to the time of its next work. Its doomed rows wait until doomedMs at least.
func (g *Group) Rest(nowMs, doomedMs int64) {
	p := g.plan
	_, filingMs := g.nextUnfiled()
	// Retries that are due already wait for a reader, which is no work.
	dueMs := min(filingMs, p.retries.firstDueMs(nowMs+1), max(p.doomed.firstDueMs(0), doomedMs), g.nextConsumerMs())
	g.setDue(max(dueMs, nowMs))
}
