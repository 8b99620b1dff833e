package cluster

import (
	"testing"
	"time"
)

func TestABatchWaitsOnlyForClientsThatMayStillReturn(t *testing.T) {
	for _, c := range []struct {
		name     string
		answered int
		queued   []*Request
		late     bool
		want     bool
	}{
		{name: "a lone client", answered: 1, queued: []*Request{requestOf(1, 10)}},
		{name: "one of two", answered: 2, queued: []*Request{requestOf(1, 10)}, want: true},
		{name: "both", answered: 2, queued: []*Request{requestOf(1, 10), requestOf(1, 10)}},
		{name: "a large request", answered: 2, queued: []*Request{requestOf(1, companyBytes)}},
		{name: "after a pause", answered: 2, queued: []*Request{requestOf(1, 10)}, late: true},
	} {
		var q writeQueue
		now := time.Now()
		q.expectCompany(&batch{requests: make([]*Request, c.answered), made: now.Add(-time.Hour)})
		if q.queued = c.queued; c.late {
			now = time.Now().Add(2 * maxCompanyWait)
		}
		if _, waits := q.lacksCompany(now); waits != c.want {
			t.Errorf("%s: waiting is %v", c.name, waits)
		}
	}
}
