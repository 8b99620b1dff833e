package group

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"

	"braid/transport/peer"
)

const (
	patience = time.Minute
	// slack keeps a pause of the machine from causing an election that a test does not expect.
	slack = 3 * time.Second
)

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gate holds whoever passes it while it is shut.
type gate struct {
	mu      sync.Mutex
	shutCh  chan struct{}
	waiting atomic.Int64
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shutCh == nil {
		g.shutCh = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shutCh != nil {
		close(g.shutCh)
		g.shutCh = nil
	}
}

func (g *gate) pass() {
	g.mu.Lock()
	shut := g.shutCh
	g.mu.Unlock()
	if shut != nil {
		g.waiting.Add(1)
		<-shut
		g.waiting.Add(-1)
	}
}

// wire carries the connections that one node dials to another.
type wire struct {
	listener    net.Listener
	to          *node
	there, back gate
	// tamper sees what flows there, or back, and returns false to drop the connection.
	tamper atomic.Pointer[func(data []byte, back bool) bool]
	bytes  atomic.Int64

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func (w *wire) run(listener net.Listener) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", *w.to.addr.Load())
		if err != nil {
			_ = near.Close()
			continue
		}
		w.mu.Lock()
		w.conns[near], w.conns[far] = true, true
		w.mu.Unlock()
		go w.pump(far, near, &w.there, false)
		go w.pump(near, far, &w.back, true)
	}
}

func (w *wire) pump(to, from net.Conn, g *gate, back bool) {
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.conns, to)
		_ = to.Close()
	}()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		g.pass()
		if tamper := w.tamper.Load(); err != nil || tamper != nil && !(*tamper)(buffer[:n], back) {
			return
		}
		w.bytes.Add(int64(n))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (w *wire) setTamper(tamper func(data []byte, back bool) bool) { w.tamper.Store(&tamper) }

func (w *wire) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		_ = conn.Close()
	}
}

// node is a replica, with a disk in memory that forgets what was not synced.
type node struct {
	rig     *rig
	self    Member
	dir     string
	memory  *vfs.MemFS
	fault   atomic.Pointer[func(errorfs.Op) error]
	logGate gate // holds syncs of the log
	skew    atomic.Int64
	addr    atomic.Pointer[string]
	wires   map[*node]*wire // by the node that they lead to

	network  *peer.Network
	host     *Host
	machine  *machine
	failures chan error
	*Group
}

type rig struct {
	t testing.TB
	// cluster differs between rigs, whose nodes have the same names and may get each other's old ports.
	cluster peer.ClusterID
	id      ID
	small   bool
	direct  bool // no wires, and the real disk
	tuning  *tuning
	dir     string
	nodes   []*node
	starts  int64
}

func newRig(t testing.TB, size int, options ...func(*rig)) *rig {
	r := &rig{t: t, cluster: peer.NewClusterID(), dir: t.TempDir(), tuning: defaultTuning(false).withSlack(slack)}
	for _, option := range options {
		option(r)
	}
	t.Cleanup(r.close) // after TempDir, so that the nodes stop before their files go
	var founders []Member
	for range size {
		founders = append(founders, r.addNode().self)
	}
	for _, n := range r.nodes {
		must(t, Create(n.storage(), n.self, founders))
	}
	for _, n := range r.nodes {
		n.start()
	}
	return r
}

func small(r *rig) { r.small = true }

// noSlack gives the server's own timers, to a test that can bear an election at any moment.
func noSlack(r *rig) { r.tuning.withSlack(0) }

// noTimeouts leaves only the elections that wait for no silence.
func noTimeouts(r *rig) { r.tuning.slack = time.Hour }

func (r *rig) addNode() *node {
	n := &node{
		rig: r, self: Member{Node: peer.NodeID(rune('a' + len(r.nodes))), Incarnation: 1},
		dir: filepath.Join(r.dir, strconv.Itoa(len(r.nodes)), "raft"), wires: map[*node]*wire{},
	}
	n.wipe()
	r.nodes = append(r.nodes, n)
	return n
}

// addLearner returns a new replica that the leader has been told of.
func (r *rig) addLearner() *node {
	n := r.addNode()
	must(r.t, Create(n.storage(), n.self, nil))
	n.start()
	must(r.t, r.leader().AddLearner(n.self))
	return n
}

func (r *rig) close() {
	r.heal()
	for _, n := range r.nodes {
		n.logGate.open()
		n.kill()
	}
}

func (n *node) wipe() {
	n.memory = vfs.NewCrashableMem()
	must(n.rig.t, n.memory.MkdirAll(filepath.Dir(n.dir), 0o700))
	for dir := filepath.Dir(n.dir); ; dir = filepath.Dir(dir) {
		file, err := n.memory.OpenDir(dir)
		must(n.rig.t, err)
		must(n.rig.t, file.Sync())
		if dir == "/" {
			break
		}
	}
	// bbolt uses the real disk.
	must(n.rig.t, os.RemoveAll(n.dir))
	must(n.rig.t, os.MkdirAll(n.dir, 0o700))
}

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func (n *node) storage() Storage {
	if n.rig.direct {
		return Storage{Dir: n.dir, FS: vfs.Default, Small: n.rig.small}
	}
	return Storage{Dir: n.dir, Small: n.rig.small, FS: errorfs.Wrap(n.memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isSync(op) && strings.HasSuffix(op.Path, ".seg") {
			n.logGate.pass()
		}
		if fault := n.fault.Load(); fault != nil {
			return (*fault)(op)
		}
		return nil
	}))}
}

func (n *node) setFault(fault func(errorfs.Op) error) { n.fault.Store(&fault) }

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func (n *node) start() {
	n.rig.t.Helper()
	must(n.rig.t, n.tryStart())
}

func (n *node) tryStart() (err error) {
	r := n.rig
	logger := slog.New(slog.NewTextHandler(io.Discard, nil))
	if os.Getenv("BRAID_TEST_LOG") != "" {
		logger = slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", n.self.Node)
	}
	listener := listen(r.t)
	n.addr.Store(new(listener.Addr().String()))
	// A start counter of 0 keeps handshakes from replacing the wires' addresses.
	n.network, err = peer.New(peer.Config{Listener: listener, Self: peer.Card{Node: n.self.Node, PeerAddr: listener.Addr().String()}})
	must(r.t, err)
	n.network.SetCluster(r.cluster)
	for _, other := range r.nodes {
		if other != n && other.network != nil {
			r.connect(n, other)
			r.connect(other, n)
		}
	}
	n.host = NewHost(n.network, logger)
	n.machine = openMachine(r.t, n.storage().FS, filepath.Dir(n.dir))
	failures := make(chan error, 2)
	n.failures = failures
	n.Group, err = n.host.Start(Config{
		ID: r.id, Self: n.self, Storage: n.storage(), Machine: n.machine, tuning: r.tuning,
		Clock:     func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) },
		OnFailure: func(err error) { failures <- err },
	})
	if err != nil {
		n.kill()
	}
	return err
}

func (r *rig) connect(from, to *node) {
	addr := *to.addr.Load()
	if !r.direct {
		w := r.wire(from, to)
		w.listener = listen(r.t)
		go w.run(w.listener)
		addr = w.listener.Addr().String()
	}
	r.starts++
	from.network.Learn(peer.Card{Node: to.self.Node, Started: r.starts, PeerAddr: addr})
}

func (r *rig) wire(from, to *node) *wire {
	if from.wires[to] == nil {
		from.wires[to] = &wire{to: to, conns: map[net.Conn]bool{}}
	}
	return from.wires[to]
}

// kill ends the node as a power cut would, except that others are refused at once.
func (n *node) kill() {
	if n.network == nil {
		return
	}
	for _, other := range n.rig.nodes {
		for _, w := range []*wire{other.wires[n], n.wires[other]} {
			if w != nil && w.listener != nil {
				_ = w.listener.Close()
			}
		}
	}
	if n.Group != nil {
		n.halt()
	}
	n.memory = n.memory.CrashClone(vfs.CrashCloneCfg{})
	n.logGate.open()
	n.machine.gate.open()
	n.host.Close()
	if n.Group != nil {
		<-n.closed
	}
	_ = n.network.Close()
	n.network, n.Group = nil, nil
}

// cut holds everything that flows from one node to another.
func (r *rig) cut(from, to *node) {
	r.wire(from, to).there.shut()
	r.wire(to, from).back.shut()
}

func (r *rig) sever(a, b *node) {
	r.cut(a, b)
	r.cut(b, a)
}

func (r *rig) isolate(n *node) {
	for _, other := range r.others(n) {
		r.sever(n, other)
	}
}

func (r *rig) heal() {
	for _, n := range r.nodes {
		for _, w := range n.wires {
			w.there.open()
			w.back.open()
		}
	}
}

func (r *rig) others(n *node) (others []*node) {
	for _, other := range r.nodes {
		if other != n {
			others = append(others, other)
		}
	}
	return others
}

// leader waits until one of the nodes, or of all, leads unchallenged and has committed in its term.
func (r *rig) leader(among ...*node) (leader *node) {
	r.t.Helper()
	if among == nil {
		among = r.nodes
	}
	eventually(r.t, "there is a leader", func() bool {
		for _, leader = range among {
			if leader.Group != nil && leader.State().Leading && leader.confirm(leader.State().Term, time.Second) == nil &&
				leader.commitIndex() > 0 && leader.log.snapshotAt(leader.commitIndex()).Term == leader.State().Term {
				return !slices.ContainsFunc(among, leader.isChallengedBy)
			}
		}
		return false
	})
	return leader
}

func (n *node) isChallengedBy(other *node) bool {
	return other.Group != nil && other.ctx.Err() == nil &&
		(other.instance.Load().raft.State() == raft.Candidate || other.State().Term > n.State().Term)
}

func (n *node) confirm(term uint64, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return n.Confirm(ctx, term)
}

var serial atomic.Uint64

// command returns a unique entry of at least size bytes.
func command(size int) []byte {
	data := make([]byte, max(size, 8))
	order.PutUint64(data, serial.Add(1))
	return data
}

func (n *node) propose(count, size int) {
	n.rig.t.Helper()
	for range count {
		must(n.rig.t, n.Propose(command(size)))
	}
}

// settle waits until all the running nodes hold the same state, and returns it.
func (r *rig) settle() (state machineState) {
	r.t.Helper()
	eventually(r.t, "the replicas agree", func() bool {
		leader := r.leader()
		state = leader.machine.read()
		for _, n := range r.nodes {
			if n.Group != nil && (n.reached() != leader.Stats().LastIndex || n.machine.read().digest() != state.digest()) {
				return false
			}
		}
		return true
	})
	for _, n := range r.nodes {
		if n.Group != nil && len(n.failures) > 0 {
			r.t.Fatalf("%s failed: %v", n.self, <-n.failures)
		}
	}
	return state
}

func (n *node) failure() error {
	n.rig.t.Helper()
	select {
	case err := <-n.failures:
		return err
	case <-time.After(patience):
		n.rig.t.Fatalf("%s did not fail", n.self)
		return nil
	}
}

// load proposes to whichever node leads, until stop, which returns the commands that were acknowledged.
type load struct {
	quit    atomic.Bool
	running sync.WaitGroup

	mu             sync.Mutex
	acked, refused []uint64
}

func (r *rig) startLoad(clients, size int, gap time.Duration, nodes ...*node) *load {
	l := &load{}
	r.t.Cleanup(func() { l.quit.Store(true) })
	for _, n := range nodes {
		g := n.Group
		for range clients {
			l.running.Go(func() {
				for ; !l.quit.Load(); time.Sleep(gap) {
					data := command(size)
					err := g.Propose(data)
					l.mu.Lock()
					if err == nil {
						l.acked = append(l.acked, order.Uint64(data))
					} else if !errors.Is(err, ErrOutcomeUnknown) {
						l.refused = append(l.refused, order.Uint64(data))
					}
					l.mu.Unlock()
					if err != nil {
						time.Sleep(10 * time.Millisecond)
					}
				}
			})
		}
	}
	return l
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}

func (l *load) advance(t testing.TB, count int) {
	t.Helper()
	target := l.count() + count
	eventually(t, "writes go on", func() bool { return l.count() >= target })
}

// check stops the load, and requires every acknowledged command once and no refused one.
func (l *load) check(r *rig) {
	r.t.Helper()
	l.quit.Store(true)
	var over atomic.Bool
	go func() {
		l.running.Wait()
		over.Store(true)
	}()
	eventually(r.t, "every client is answered", over.Load)
	applied := map[uint64]int{}
	for _, serial := range r.settle().Serials {
		applied[serial]++
	}
	for want, serials := range [][]uint64{l.refused, l.acked} {
		for _, serial := range serials {
			if applied[serial] != want {
				r.t.Fatalf("command %d was applied %d times, not %d", serial, applied[serial], want)
			}
		}
	}
}

// puppet speaks in the name of a node whose replica has stopped.
type puppet struct {
	t    testing.TB
	link *link
}

func (n *node) puppet(to *node) puppet {
	n.Stop()
	return puppet{n.rig.t, n.newLink(to.self)}
}

func (p puppet) send(r request) reply {
	p.t.Helper()
	answer, err := p.link.call(context.Background(), &r, patience)
	must(p.t, err)
	return answer
}

// commands returns count new entries of a term, to follow after.
func commands(after position, term uint64, count int) (entries []*raft.Log) {
	for i := range uint64(count) {
		entries = append(entries, &raft.Log{Index: after.Index + 1 + i, Term: term, Type: raft.LogCommand, Data: command(0)})
	}
	return entries
}

// stable requires that the leader keeps its term for a while.
func (r *rig) stable(leader *node, d time.Duration) {
	r.t.Helper()
	before := leader.State()
	time.Sleep(d)
	if after := leader.State(); after != before || !after.Leading {
		r.t.Fatalf("the leader went from %+v to %+v", before, after)
	}
}
