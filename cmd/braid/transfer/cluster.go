package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// answerTime bounds the wait for any one reply.
	answerTime = 2 * time.Minute
	// outageTime is how long a cluster may go on refusing before a transfer gives up.
	outageTime = 30 * time.Second
	retryPause = 100 * time.Millisecond
)

// Progress hears of a transfer's stages, one after another. totalBytes is -1 if it
// is unknown. The result is told of bytes that are done, from any goroutine.
type Progress func(stage string, totalBytes int64) (advance func(bytes int))

// Cluster is a Braid cluster, reached through any client port of one node.
type Cluster struct {
	Client   *redis.Client
	Progress Progress
}

// doer is a client or one connection.
type doer interface {
	Do(ctx context.Context, args ...any) *redis.Cmd
}

func ask(ctx context.Context, d doer, args ...any) (value, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	reply, err := d.Do(ctx, args...).Result()
	return value{reply}, err
}

// isPassing reports whether err may be gone after an election, a split or a restart.
func isPassing(err error) bool {
	if _, answered := errors.AsType[redis.Error](err); !answered {
		return true
	}
	return slices.ContainsFunc([]string{"CLUSTERDOWN", "TRYAGAIN", "ERR outcome unknown", "ERR not applied"},
		func(prefix string) bool { return strings.HasPrefix(err.Error(), prefix) })
}

// persist repeats a command that is safe to repeat, until the cluster takes it or refuses for good.
func persist(ctx context.Context, d doer, args ...any) (value, error) {
	var giveUp time.Time
	for {
		reply, err := ask(ctx, d, args...)
		if err == nil || !isPassing(err) {
			return reply, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(outageTime)
		} else if time.Now().After(giveUp) {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, context.Cause(ctx)
		case <-time.After(retryPause):
		}
	}
}

// export passes the pieces of some keys, or of all if none is named, to take.
func (c Cluster) export(ctx context.Context, keys []string, take func(pieces []byte) error) error {
	conn := c.Client.Conn()
	defer func() { _ = conn.Close() }()
	args := []any{"BRAID", "EXPORT"}
	for _, key := range keys {
		args = append(args, key)
	}
	if _, err := persist(ctx, conn, args...); err != nil {
		return err
	}
	for {
		pieces, err := ask(ctx, conn, "BRAID", "FETCH")
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err == nil {
			err = take(pieces.bytes())
		}
		if err != nil {
			return err
		}
	}
}

// settings are the options of CONFIG SET that Braid shares with Redis.
type settings map[string]string

var settingNames = []string{"stream-idmp-duration", "stream-idmp-maxsize", "stream-node-max-bytes", "stream-node-max-entries"}

var getSettings = []any{"CONFIG", "GET", "stream-*"}

func settingsIn(reply value) settings {
	found := settings{}
	for _, name := range settingNames {
		if setting := reply.field(name); setting.exists() {
			found[name] = setting.text()
		}
	}
	return found
}

func (c Cluster) settings(ctx context.Context) (settings, error) {
	reply, err := persist(ctx, c.Client, getSettings...)
	return settingsIn(reply), err
}

func (c Cluster) configure(ctx context.Context, s settings) error {
	if len(s) == 0 {
		return nil
	}
	args := []any{"CONFIG", "SET"}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		args = append(args, name, s[name])
	}
	if _, err := persist(ctx, c.Client, args...); err != nil {
		return fmt.Errorf("cannot apply the stream settings: %w", err)
	}
	return nil
}
