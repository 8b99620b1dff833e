package workload

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"braid/jepsen/chaos/history"
	"braid/jepsen/rig"
)

func init() { logging.Disable() } // go-redis would print each failed dial

// Impatient clients reach a new leader while the old one is frozen. Patient ones hear what it says on waking.
var timeouts = []time.Duration{300 * time.Millisecond, time.Second, 4 * time.Second}

// hopOdds is the mean number of operations after which a client tries another port.
const hopOdds = 100

// client is one connection at a time. It follows MOVED itself, with its next operation, because a
// cluster client that may follow redirects also resends after a lost reply.
type client struct {
	*Workload
	name   string
	random *rand.Rand
	steady bool // never hops, and waits long

	redis   *redis.Client
	addr    string
	timeout time.Duration
	values  int

	following string     // the stream that cursor is in
	cursor    history.ID // of the last entry read
}

func (w *Workload) newClient(name string, number uint64) *client {
	return &client{Workload: w, name: name, random: rand.New(rand.NewPCG(w.Seed, number))}
}

func (c *client) oneIn(odds int) bool { return c.random.IntN(odds) == 0 }

func (c *client) connect() {
	if c.addr == "" {
		addrs := c.Addrs()
		c.addr = addrs[c.random.IntN(len(addrs))]
	}
	c.timeout = timeouts[c.random.IntN(len(timeouts))]
	if c.steady {
		c.timeout = rig.Patience / 4
	}
	c.redis = redis.NewClient(&redis.Options{
		Addr: c.addr, Dialer: c.Dial, Protocol: 2 + c.random.IntN(2),
		MaxRetries: -1, DialerRetries: 1, PoolSize: 1,
		DialTimeout: c.timeout, ReadTimeout: c.timeout, ContextTimeoutEnabled: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func (c *client) disconnect() {
	if c.redis != nil {
		_ = c.redis.Close()
	}
	c.redis, c.addr = nil, ""
}

// exchange times one round trip, and returns an Op with the outcome of send's error.
func (c *client) exchange(op history.Op, send func(context.Context, *history.Op) error) history.Op {
	if c.redis == nil {
		c.connect()
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	op.Client, op.Addr, op.Call = c.name, c.addr, time.Since(c.Start)
	err := send(ctx, &op)
	op.Return = time.Since(c.Start)
	op.Outcome, op.Error = classify(err)
	return op
}

// do records one operation, and chooses where the next will go.
func (c *client) do(s *stream, op history.Op, send func(context.Context, *history.Op) error) history.Op {
	op = c.exchange(op, send)
	s.record(op)
	c.moveOn(op)
	return op
}

func (c *client) moveOn(op history.Op) {
	if words := strings.Fields(op.Error); len(words) == 3 && words[0] == "MOVED" {
		c.disconnect()
		c.addr = words[2]
		return
	}
	answered := op.Outcome == history.OK || op.Error == redis.TxFailedErr.Error()
	if !answered || !c.steady && c.oneIn(hopOdds) {
		c.disconnect()
	}
}

var (
	// TRYAGAIN, LOADING, READONLY and UNBLOCKED come from Redis.
	refusals = []string{"MOVED ", "CLUSTERDOWN ", "OOM ", "ERR not applied", "EXECABORT ", "TRYAGAIN ", "LOADING ", "READONLY "}
	unknowns = []string{"ERR outcome unknown", "UNBLOCKED "}
)

func classify(err error) (history.Outcome, string) {
	if err == nil {
		return history.OK, ""
	}
	startsWithAny := func(prefixes []string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(err.Error(), prefix) {
				return true
			}
		}
		return false
	}
	var socket *net.OpError
	switch {
	case errors.Is(err, redis.TxFailedErr), startsWithAny(refusals), errors.As(err, &socket) && socket.Op == "dial":
		return history.Refused, err.Error()
	case startsWithAny(unknowns):
		return history.Unknown, err.Error()
	case !isConnectionError(err):
		return history.Unexpected, err.Error()
	default:
		return history.Unknown, err.Error()
	}
}

// isConnectionError tells a lost reply from an error reply, and from one that could not be parsed.
func isConnectionError(err error) bool {
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
