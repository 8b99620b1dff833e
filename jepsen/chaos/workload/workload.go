// Package workload drives a cluster with go-redis clients, and records what they are told.
//
// Each third of the slots has a lane for each kind of work: plain stream commands, racing XAPPENDs,
// jobs under a policy, and scheduled entries. A lane's clients all work on one stream until it has
// had its share of operations, and then move to a new one. No client ever resends an entry.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"braid/jepsen/chaos/history"
	"braid/jepsen/rig"
)

const (
	thirds    = 3
	slotCount = 16384
	// opsPerStream bounds the checkers' work, some of which grows with its square.
	opsPerStream = 2000
)

// Config says where and how hard to work.
type Config struct {
	// Addrs returns the ports to choose from now, cluster and proxy alike.
	Addrs func() []string
	Dial  func(ctx context.Context, network, addr string) (net.Conn, error)
	// Dir receives the history.
	Dir   string
	Start time.Time
	Seed  uint64
	// Pause is a client's mean rest between operations.
	Pause time.Duration
	// Redis leaves out the commands that only Braid has.
	Redis bool
}

// Workload is a set of running clients.
type Workload struct {
	Config
	lanes   []*lane // the plain ones first
	stop    context.CancelFunc
	stopped sync.Once
	clients sync.WaitGroup

	mu      sync.Mutex
	keys    []string
	saveErr error
}

type lane struct {
	plan
	third int
	// lastAppend is when the latest acknowledged append was sent.
	lastAppend atomic.Int64
	current    *stream // guarded by Workload.mu
}

// stream is a history in the making.
type stream struct {
	key                 string
	work                history.Work
	lane                *lane
	hasGroup, hasPolicy atomic.Bool

	mu     sync.Mutex
	ops    []history.Op
	lastID history.ID // the highest that a racer has heard of
	users  int        // clients at work on it, and its lane; guarded by Workload.mu
}

func (s *stream) counterKey() string { return "{" + s.key + "}:counter" }

func (s *stream) history() history.Stream {
	return history.Stream{Key: s.key, Work: s.work, Ops: s.ops}
}

func (s *stream) record(ops ...history.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ops = append(s.ops, ops...)
	for _, op := range ops {
		if s.lane != nil && op.Kind == history.Append && op.Outcome == history.OK {
			s.lane.lastAppend.Store(max(s.lane.lastAppend.Load(), int64(op.Call)))
		}
	}
}

func (s *stream) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ops) >= opsPerStream
}

// Start starts the clients.
func Start(config Config) *Workload {
	ctx, stop := context.WithCancel(context.Background())
	w := &Workload{Config: config, stop: stop}
	chosen := plans
	if config.Redis {
		chosen = plans[:1]
	}
	for _, p := range chosen {
		for third := range thirds {
			l := &lane{plan: p, third: third}
			l.current, w.lanes = w.newStream(l), append(w.lanes, l)
		}
	}
	for i, l := range w.lanes {
		for j, role := range l.roles {
			c := w.newClient(fmt.Sprintf("%s%d.%d", role.name, i, j), uint64(i<<8|j))
			w.clients.Go(func() { w.run(ctx, l, c, role.step) })
		}
	}
	return w
}

func (w *Workload) run(ctx context.Context, l *lane, c *client, step func(*client, *stream)) {
	defer c.disconnect()
	for ctx.Err() == nil {
		s := w.enter(l)
		step(c, s)
		w.leave(s)
		time.Sleep(time.Duration(c.random.Int64N(2*l.pauses*int64(w.Pause) + 1)))
	}
}

func (w *Workload) newStream(l *lane) *stream {
	s := &stream{work: l.work, lane: l, users: 1}
	for s.key == "" || rig.Slot(s.key)*thirds/slotCount != l.third {
		s.key = fmt.Sprintf("chaos-%d-%08x", len(w.keys), rand.Uint32())
	}
	w.keys = append(w.keys, s.key)
	return s
}

func (w *Workload) enter(l *lane) *stream {
	w.mu.Lock()
	s := l.current
	full := s.full()
	if full {
		l.current = w.newStream(l)
	}
	entered := l.current
	entered.users++
	w.mu.Unlock()
	if full {
		w.leave(s)
	}
	return entered
}

// leave saves the stream if nobody else will add to it.
func (w *Workload) leave(s *stream) {
	w.mu.Lock()
	s.users--
	done := s.users == 0
	w.mu.Unlock()
	if !done {
		return
	}
	if err := w.save(s); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.saveErr = err
	}
}

// Keys returns the stream that each plain lane is on.
func (w *Workload) Keys() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var keys []string
	for _, l := range w.lanes[:thirds] {
		keys = append(keys, l.current.key)
	}
	return keys
}

// WroteSince returns an error unless each plain lane has had an append acknowledged that was sent after a time.
func (w *Workload) WroteSince(since time.Time) error {
	for _, l := range w.lanes[:thirds] {
		if l.lastAppend.Load() < int64(since.Sub(w.Start)) {
			return fmt.Errorf("no append to %s has been acknowledged", w.Keys()[l.third])
		}
	}
	return nil
}

// Stop waits for the operations in flight, and saves the history.
func (w *Workload) Stop() error {
	w.stopped.Do(func() {
		w.stop()
		w.clients.Wait()
		for _, l := range w.lanes {
			w.leave(l.current)
		}
	})
	return w.saveErr
}

// ErrUnreadable means that the cluster did not let a stream be read to its end.
var ErrUnreadable = errors.New("a stream could not be brought to rest and read at the end")

// Each follows Stop, and loads the history one stream at a time.
func (w *Workload) Each(visit func(history.Stream) error) error {
	for _, key := range w.keys {
		saved, err := history.Load(w.path(key))
		if err == nil {
			err = visit(saved)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Conclude brings a stream to rest and reads all there is, and adds that to its history.
func (w *Workload) Conclude(saved history.Stream) (history.Stream, error) {
	c := w.newClient("last", uint64(len(saved.Ops)))
	c.steady = true
	defer c.disconnect()
	s := &stream{key: saved.Key, work: saved.Work, ops: saved.Ops}
	if err := rig.Eventually(rig.Patience, func() error { return c.conclude(s) }); err != nil {
		return saved, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return s.history(), w.save(s)
}

func (w *Workload) path(key string) string { return filepath.Join(w.Dir, key+".json.gz") }

func (w *Workload) save(s *stream) error { return s.history().Save(w.path(s.key)) }
