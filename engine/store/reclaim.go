package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"braid/internal/wake"
)

// Pebble compacts as data arrives, so what a quiet store deletes would keep its
// disk space, and its reads would go on searching every table of level 0. A reclaimer
// compacts the span of what was deleted, and the place of a replay.
const (
	minReclaimedKeys = 4 << 10
	// replayReads of long values have spent more on searching than a compaction of their keys takes.
	replayReads  = 2 << 10
	reclaimPause = 5 * time.Second
	// reclaimRestFactor keeps its share of the time small, however much lies within the span.
	reclaimRestFactor = 20
	// blobRewriteAge spares the young files of a capped stream, whose entries will all be gone soon.
	blobRewriteAge = 20 * time.Second
)

// span is the keys in [from, to). The zero span is empty.
type span struct{ from, to string }

func (s span) union(other span) span {
	if s.to == "" || other.to == "" {
		return span{s.from + other.from, s.to + other.to}
	}
	return span{min(s.from, other.from), max(s.to, other.to)}
}

type reclaimer struct {
	mu      sync.Mutex
	deleted span
	noted   chan struct{}
	stop    context.CancelFunc
	reads   atomic.Uint64
}

func (r *reclaimer) noteLongRead(key []byte) {
	if r.reads.Add(1)%replayReads == 0 {
		r.note(span{string(key), string(key) + "\x00"})
	}
}

func (r *reclaimer) note(deleted span) {
	if deleted == (span{}) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deleted = r.deleted.union(deleted)
	wake.Poke(r.noted)
}

func (r *reclaimer) take() (deleted span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	deleted, r.deleted = r.deleted, span{}
	return deleted
}

func (s *Store) reclaim(ctx context.Context) {
	var blobsAged <-chan time.Time
	for s.Err() == nil {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-blobsAged:
			err = s.db.Flush() // has Pebble look for blob files to rewrite
		case <-s.reclaimer.noted:
			began := time.Now()
			if deleted := s.reclaimer.take(); deleted != (span{}) {
				err = s.db.Compact(ctx, lend(deleted.from), lend(deleted.to), false)
			}
			blobsAged = time.After(blobRewriteAge + reclaimPause)
			wake.Sleep(ctx, max(reclaimPause, reclaimRestFactor*time.Since(began)))
		}
		if ctx.Err() == nil {
			_ = s.fail(err)
		}
	}
}
