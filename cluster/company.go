package cluster

import (
	"runtime"
	"time"

	"braid/internal/wake"
)

// Clients that have just been answered tend to write again at once. If the next entry left
// without them, they would fall into two parties, each waiting for the other's sync. So a small
// batch is held while they keep arriving, for at most twice as long as the last entry took.
const (
	maxCompanyWait = time.Millisecond
	// maxCompanyGap without an arrival shows that the others are not hurrying back.
	maxCompanyGap = 300 * time.Microsecond
	companyNap    = 20 * time.Microsecond
	// companyBytes are worth a sync of their own.
	companyBytes = 32 << 10
)

// company is what the next batch hopes for.
type company struct {
	requests int
	until    time.Time
}

// expectCompany notes that b's clients are about to be answered.
func (q *writeQueue) expectCompany(b *batch) {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.company = company{len(q.queued) + len(b.requests) + len(b.waiters), now.Add(min(2*now.Sub(b.made), maxCompanyWait))}
}

// lacksCompany returns how many requests are queued, and whether they should wait for more.
func (q *writeQueue) lacksCompany(now time.Time) (queued int, lacks bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queued = len(q.queued); queued == 0 || queued >= q.company.requests || now.After(q.company.until) {
		return queued, false
	}
	bytes := 0
	for i := 0; i < queued && bytes < companyBytes; i++ {
		bytes += len(q.queued[i].admitted.Bytes())
	}
	return queued, bytes < companyBytes
}

func (q *writeQueue) awaitCompany() {
	var arrived time.Time
	for before := 0; ; {
		now := time.Now()
		queued, lacks := q.lacksCompany(now)
		if queued > before {
			before, arrived = queued, now
		}
		if !lacks || now.Sub(arrived) > maxCompanyGap {
			return
		}
		wake.Nap(companyNap)
		runtime.Gosched()
	}
}
