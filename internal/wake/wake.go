// Package wake lets a goroutine rest until it has something to do.
package wake

import (
	"context"
	"time"
)

// Poke wakes the goroutine that waits on signal, now or when it next does. The channel has room for one.
func Poke(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Await waits for a signal, or for d. It reports whether ctx is still live.
func Await(ctx context.Context, signal <-chan struct{}, d time.Duration) bool {
	select {
	case <-signal:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d. It reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return Await(ctx, nil, d) }

// UntilBeat is the time to the next multiple of period. Periodic work that keeps to it shares its
// wake-ups, which are most of what an idle process costs.
func UntilBeat(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}
