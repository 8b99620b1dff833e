package store

import (
	"context"
	"time"
)

// Rest pauses background work for d, unless ctx ends first.
func Rest(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// Scrub verifies the store.
func (s *Store) Scrub(context.Context) error {
	return s.use(func() error { return s.fail(s.db.CheckLevels(nil)) })
}
