// Package retry carries the guides' commands through a failover.
package retry

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// Do repeats a step until it has a definite answer. The step must be safe to repeat.
// If ctx ends first, the outcome is unknown.
func Do(ctx context.Context, step func() error) error {
	for {
		err := step()
		var network net.Error
		if !errors.As(err, &network) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) &&
			!errors.Is(err, redis.TxFailedErr) && !redis.IsClusterDownError(err) &&
			!redis.HasErrorPrefix(err, "outcome unknown") && !redis.HasErrorPrefix(err, "not applied") {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
