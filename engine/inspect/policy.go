package inspect

import "braid/engine/stream"

// Retention is a stream.Retention.
type Retention struct {
	MaxAgeMs       int64 `json:"max_age_ms"`
	MaxBytes       int64 `json:"max_bytes"`
	MaxLen         int64 `json:"max_len"`
	Unacknowledged bool  `json:"unacknowledged"`
}

// Policy is a stream.Policy.
type Policy struct {
	RedeliverMs   int64   `json:"redeliver_ms"`
	Factor        float64 `json:"factor"`
	MaxWaitMs     int64   `json:"max_wait_ms"`
	MaxDeliveries int64   `json:"max_deliveries"`
	DeadLetter    []byte  `json:"dead_letter"`
	ConsumerTTLMs int64   `json:"consumer_ttl_ms"`
}

func policyOf(g *stream.Group) Policy {
	p := g.Policy()
	return Policy{p.RedeliverMs, p.Factor, p.MaxWaitMs, p.MaxDeliveries, []byte(p.DeadLetter), p.ConsumerTTLMs}
}

// Scheduled is an entry that waits for its time. It has its token for an ID.
type Scheduled struct {
	Entry
	DueMs int64 `json:"due_ms"`
}

func (s Subject) scheduled() (soonest []Scheduled) {
	loadedBytes := 0
	for e := range s.AllScheduled() {
		soonest = append(soonest, Scheduled{preview(string(s.AppendToken(nil, e.Ticket)), e.Fields), e.DueMs})
		if loadedBytes += len(e.Fields); len(soonest) == pageRows || loadedBytes > maxPageBytes {
			break
		}
	}
	return soonest
}
