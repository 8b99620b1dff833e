package resp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"braid/cluster"
)

const (
	maxClients = 10_000

	defaultBufferBytes = 128 << 20
	acceptRetryTime    = 50 * time.Millisecond

	// At shutdown a connection is served until it has been silent for drainQuietTime, or for drainTime in all.
	drainQuietTime = 100 * time.Millisecond
	drainTime      = time.Second
)

// Config describes a Server.
type Config struct {
	Node     *cluster.Node
	Password string // empty: none is needed
	Version  string
	TLS      *tls.Config // nil: plain TCP
	// BufferBytes bounds the input and output held for all clients together. One
	// connection at a time may go beyond it, to finish a command of the largest size.
	BufferBytes int64
	Logger      *slog.Logger
}

// Server serves the client ports of one node.
type Server struct {
	node     *cluster.Node
	password *[sha256.Size]byte // its hash; nil if none is needed
	version  string
	tls      *tls.Config
	logger   *slog.Logger
	budget   *budget
	blocked  *blockedMemory
	started  time.Time

	// foreignWarning keeps a misdirected probe, or a web page, from flooding the log.
	foreignWarning rate.Sometimes

	maxClients int
	patience   patience

	// stopping ends when Shutdown is called, and with it every blocked command.
	stopping   context.Context
	stop       context.CancelFunc
	drainUntil atomic.Pointer[time.Time]
	running    sync.WaitGroup
	sweepOnce  sync.Once

	stats   stats
	meters  *meters
	slowLog *slowLog

	mu      sync.Mutex
	lastID  int64
	clients map[int64]*conn
	// spareFiles is how many more file descriptors clients may take.
	spareFiles int
}

// filesForClients keeps an eighth of the process's descriptors for storage and peers, without which the node stops.
func filesForClients() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for bad arguments
	return int(min(limit.Cur, math.MaxInt32) / 8 * 7)
}

// filesOf counts a client's socket and, on the proxy port, the one that forwards its commands.
func filesOf(reach cluster.Reach) int {
	if reach == cluster.Forward {
		return 2
	}
	return 1
}

type stats struct {
	blocked, commands, rejected, evicted atomic.Int64
	bytesIn, bytesOut                    atomic.Int64
}

// New returns a Server that has no listeners yet.
func New(config Config) *Server {
	s := &Server{
		node:       config.Node,
		version:    config.Version,
		tls:        config.TLS,
		logger:     cmp.Or(config.Logger, slog.Default()),
		budget:     newBudget(int(cmp.Or(config.BufferBytes, defaultBufferBytes))),
		blocked:    &blockedMemory{limitBytes: cmp.Or(config.BufferBytes, defaultBufferBytes) / 2},
		started:    time.Now(),
		maxClients: maxClients,
		patience:   defaultPatience,
		meters:     newMeters(),
		slowLog:    newSlowLog(),
		clients:    map[int64]*conn{},
		spareFiles: filesForClients(),
	}
	s.foreignWarning.Interval = time.Minute
	if config.Password != "" {
		s.password = new(sha256.Sum256([]byte(config.Password)))
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

// ServeCluster serves the Redis Cluster protocol on l, and returns nil after Shutdown.
func (s *Server) ServeCluster(l net.Listener) error { return s.serve(l, cluster.Local) }

// ServeProxy serves the whole cluster as one Redis on l, and returns nil after Shutdown.
func (s *Server) ServeProxy(l net.Listener) error { return s.serve(l, cluster.Forward) }

func (s *Server) serve(l net.Listener, reach cluster.Reach) error {
	s.sweepOnce.Do(func() { go s.sweep() })
	context.AfterFunc(s.stopping, func() { _ = l.Close() })
	for failing := false; ; {
		socket, err := l.Accept()
		switch {
		case err == nil:
			failing = false
			s.admit(socket, reach)
		case s.stopping.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Most likely out of file descriptors, which passes as clients leave.
			if !failing {
				s.logger.Warn("cannot accept clients", "addr", l.Addr().String(), "error", err)
			}
			failing = true
			time.Sleep(acceptRetryTime)
		}
	}
}

func (s *Server) admit(socket net.Conn, reach cluster.Reach) {
	if s.tls != nil {
		socket = secure(socket, s.tls)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopping.Err() != nil:
		_ = socket.Close()
	case len(s.clients) >= s.maxClients || s.spareFiles < filesOf(reach):
		s.stats.rejected.Add(1)
		go turnAway(socket)
	default:
		s.lastID++
		s.spareFiles -= filesOf(reach)
		c := newConn(s, s.lastID, socket, reach)
		s.clients[c.id] = c
		s.running.Go(c.serve)
	}
}

func turnAway(socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(socket, "-ERR max number of clients reached\r\n")
	linger(socket)
	_ = socket.Close()
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c.id)
	s.spareFiles += filesOf(c.reach)
}

// connections returns the open connections, in no order.
func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.clients)), func(c *conn) bool { return c.ctx.Err() != nil })
}

// Shutdown stops accepting, answers what has arrived, and closes every
// connection. Those that are not done when ctx ends are cut off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.drainUntil.CompareAndSwap(nil, new(time.Now().Add(drainTime)))
	s.stop()
	for _, c := range s.connections() {
		_ = c.socket.SetReadDeadline(time.Now().Add(drainQuietTime))
	}
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		for _, c := range s.connections() {
			c.kill()
		}
		return ctx.Err()
	}
}
