package resp

import (
	"slices"
	"sync"
	"sync/atomic"
)

// class ranks claims on memory. A lower one is served first and may fill more of
// the pool, so that small commands get through while large ones queue.
type class uint8

const (
	small class = iota
	medium
	large
	classes
)

// classOf returns the class of a claim for something of that size.
func classOf(bytes int) class {
	switch {
	case bytes <= 16<<10:
		return small
	case bytes <= maxBatchInputBytes:
		return medium
	}
	return large
}

// budget shares memory among connections. Half of it is a pool. The other half
// is an overdraft for one connection at a time, which therefore never waits:
// without it, clients that each hold half a command could wait for each other for ever.
type budget struct {
	limits         [classes]int
	overdraftBytes int
	// pressure is the lowest class that is waiting, or classes.
	pressure atomic.Uint32

	mu         sync.Mutex
	pooled     int
	borrower   *account
	queues     [classes][]*claim
	newestNext [classes]bool
}

type claim struct {
	account *account
	bytes   int
	granted chan struct{}
}

func newBudget(bytes int) *budget {
	pool := bytes / 2
	b := &budget{limits: [classes]int{small: pool, medium: pool * 3 / 4, large: pool / 2}, overdraftBytes: bytes - pool}
	b.pressure.Store(uint32(classes))
	return b
}

func (b *budget) scarce() bool { return class(b.pressure.Load()) < classes }

func (b *budget) used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.borrower != nil {
		return b.pooled + b.borrower.overdrawn
	}
	return b.pooled
}

// take gives a the bytes if the pool has them, or else if it may borrow and can.
func (b *budget) take(a *account, bytes int, k class, borrow bool) bool {
	switch {
	case b.pooled+bytes <= b.limits[k]:
		b.pooled += bytes
	case borrow && (b.borrower == nil || b.borrower == a):
		b.borrower = a
		a.overdrawn += bytes
	default:
		return false
	}
	a.held.Add(int64(bytes))
	return true
}

// grant serves the queues for as long as there is memory. It takes from both ends
// in turn: nobody starves, and a newcomer does not wait out a whole flood of stalled clients.
func (b *budget) grant() {
	pressure := classes
	for k := range classes {
		queue := b.queues[k]
		for len(queue) > 0 {
			i, rest := 0, queue[1:]
			if b.newestNext[k] {
				i, rest = len(queue)-1, queue[:len(queue)-1]
			}
			if !b.take(queue[i].account, queue[i].bytes, k, true) {
				pressure = min(pressure, k)
				break
			}
			close(queue[i].granted)
			queue[i], queue, b.newestNext[k] = nil, rest, !b.newestNext[k]
		}
		b.queues[k] = queue
	}
	b.pressure.Store(uint32(pressure))
}

// account is one connection's share of the budget.
type account struct {
	budget    *budget
	held      atomic.Int64
	queued    atomic.Int32 // claims that are waiting
	overdrawn int          // guarded by budget.mu
}

// reserve waits for bytes, and reports whether it got them before abort.
func (a *account) reserve(bytes int, k class, abort <-chan struct{}) bool {
	b := a.budget
	b.mu.Lock()
	if (len(b.queues[k]) == 0 || b.borrower == a) && b.take(a, bytes, k, true) {
		b.mu.Unlock()
		return true
	}
	mine := &claim{a, bytes, make(chan struct{})}
	b.queues[k] = append(b.queues[k], mine)
	b.grant()
	b.mu.Unlock()

	a.queued.Add(1)
	defer a.queued.Add(-1)
	select {
	case <-mine.granted:
		return true
	case <-abort:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.queues[k], mine)
	if i >= 0 {
		b.queues[k] = slices.Delete(b.queues[k], i, i+1)
		b.grant()
	}
	return i < 0
}

// try takes bytes that the connection can do without, if nobody needs them.
func (a *account) try(bytes int, k class) bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queues[k]) == 0 && b.take(a, bytes, k, false)
}

// charge records bytes that are already in use. It may overfill the pool, and then others wait.
func (a *account) charge(bytes int) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pooled += bytes
	a.held.Add(int64(bytes))
}

func (a *account) release(bytes int) {
	if bytes == 0 {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	repaid := min(bytes, a.overdrawn)
	a.overdrawn -= repaid
	b.pooled -= bytes - repaid
	a.held.Add(int64(-bytes))
	if b.borrower == a && a.overdrawn == 0 {
		b.borrower = nil
	}
	b.grant()
}

// mayHoard reports whether the connection may hold still more of a pipeline that it cannot get on with.
func (a *account) mayHoard() bool { return int(a.held.Load()) < a.budget.overdraftBytes }
