//go:build heavy

package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

const (
	// promptly bounds what takes a second or two at most. The exact times are measured elsewhere.
	promptly = 10 * time.Second
	// severalElections is how long a state must last to count as stable.
	severalElections = 3 * time.Second
	// orders is the stream of a scenario that needs one of its own.
	orders = "orders"
	mib    = 1 << 20
)

// scenario is a cluster whose methods fail the test. Only the test's goroutine may call them.
type scenario struct {
	*chaos.Cluster
	t      *testing.T
	ledger ledger
	// lastLeader has committed a write since the last fault began, or is nil.
	lastLeader *chaos.Node
}

func prepare(t *testing.T, options chaos.Options) *scenario {
	return &scenario{Cluster: chaos.Unstarted(t, options), t: t}
}

// idle returns a healthy cluster with no workload yet.
func idle(t *testing.T, options chaos.Options) *scenario {
	s := prepare(t, options)
	s.must(s.Start())
	return s
}

// busy returns a healthy cluster under the workload.
func busy(t *testing.T, options chaos.Options) *scenario {
	s := idle(t, options)
	s.load()
	return s
}

func (s *scenario) load() {
	s.StartWorkload()
	s.must(s.AwaitWrites())
}

// finish heals the cluster, and checks the workload's history, the replicas and the ledger.
func (s *scenario) finish() {
	s.t.Helper()
	s.MustPass(s.t)
	s.audit()
}

func notInSample(t *testing.T) {
	if testing.Short() {
		t.Skip("not in the sample that -short runs")
	}
}

// sample returns all the cases, or with -short the first.
func sample[T any](cases ...T) []T {
	if testing.Short() {
		return cases[:1]
	}
	return cases
}

func (s *scenario) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) eventually(check func() error) {
	s.t.Helper()
	s.must(rig.Eventually(rig.Patience, check))
}

// throughout checks again and again for a while.
func (s *scenario) throughout(period time.Duration, check func() error) {
	s.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		s.must(check())
	}
}

// unless returns an error unless a condition holds.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s *scenario) inject(f chaos.Fault, n *chaos.Node) *chaos.Injection {
	s.t.Helper()
	injection, err := s.Inject(f, n)
	s.must(err)
	s.lastLeader = nil // a leader that the fault deposes would leave a write in doubt
	return injection
}

func (s *scenario) awaitStrike(i *chaos.Injection) {
	s.t.Helper()
	s.eventually(func() error { return unless(i.Struck(), "%s %s has not struck", i.Fault.Name, i.Detail) })
}

// leader returns the node that leads the key's shard.
func (s *scenario) leader(key string) *chaos.Node {
	s.t.Helper()
	leader, err := s.Leader(key)
	s.must(err)
	s.lastLeader = leader
	return leader
}

// roles returns the leader of the shard of orders, and its followers.
func (s *scenario) roles() (leader, follower, other *chaos.Node) {
	s.t.Helper()
	leader = s.leader(orders)
	followers := s.Others(leader)
	return leader, followers[0], followers[1]
}

// failOver kills the key's leader, and starts it again once another node leads.
func (s *scenario) failOver(key string) {
	s.t.Helper()
	s.inject(chaos.Kill, s.leader(key))
	s.leader(key)
	s.must(s.Heal())
}

func (s *scenario) status(n *chaos.Node) (status rig.Status) {
	s.t.Helper()
	s.eventually(func() (err error) {
		status, err = n.Status()
		return err
	})
	return status
}

// replica is a node's replica of the shard of orders, as a witness sees it.
func (s *scenario) replica(witness, n *chaos.Node) rig.ReplicaStatus {
	s.t.Helper()
	for _, replica := range s.status(witness).ShardOf(orders).Replicas {
		if replica.Node == n.Name {
			return replica
		}
	}
	return rig.ReplicaStatus{}
}

// watchTerm returns a check that the shard of orders has had no election since.
func (s *scenario) watchTerm(witness *chaos.Node) func() error {
	before := s.status(witness).ShardOf(orders)
	return func() error {
		now := s.status(witness).ShardOf(orders)
		return unless(now.Term == before.Term && now.Leader == before.Leader,
			"%s led in term %d, and now %q leads in term %d", before.Leader, before.Term, now.Leader, now.Term)
	}
}

// watchIncarnations returns a check that no replica of the shard of orders has been rebuilt since.
func (s *scenario) watchIncarnations() func() error {
	list := func() (incarnations []uint64) {
		for _, replica := range s.status(s.Nodes[0]).ShardOf(orders).Replicas {
			incarnations = append(incarnations, replica.Incarnation)
		}
		return incarnations
	}
	before := list()
	return func() error {
		now := list()
		return unless(slices.Equal(now, before), "a replica was rebuilt: the incarnations were %v, and are %v", before, now)
	}
}

func (s *scenario) awaitLog(n *chaos.Node, text string) {
	s.t.Helper()
	s.eventually(func() error { return unless(strings.Contains(n.Log(), text), "%s has not logged %q", n.Name, text) })
}

// dial connects until the test ends.
func (s *scenario) dial(addr string) *rig.Conn {
	s.t.Helper()
	conn, err := s.DialTimeout(addr, rig.Patience)
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// call runs commands on a connection of their own. It is safe for concurrent use.
func (s *scenario) call(addr string, timeout time.Duration, commands ...[]string) ([]rig.Reply, error) {
	conn, err := s.DialTimeout(addr, timeout)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnsent, err)
	}
	defer func() { _ = conn.Close() }()
	return pipeline(conn, commands...)
}

var errUnsent = errors.New("nothing was sent")

// pipeline returns the replies that came before any failure.
func pipeline(conn *rig.Conn, commands ...[]string) (replies []rig.Reply, err error) {
	for _, command := range commands {
		conn.Queue(command...)
	}
	if err := conn.Flush(); err != nil {
		return nil, err
	}
	for range commands {
		reply, err := conn.Receive()
		if err != nil {
			return replies, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

// isRefusal reports whether a reply promises that its command had no effect.
func isRefusal(reply rig.Reply) bool {
	return reply.Kind == rig.Error && slices.ContainsFunc([]string{"MOVED ", "CLUSTERDOWN ", "OOM ", "ERR not applied"},
		func(prefix string) bool { return strings.HasPrefix(reply.Text, prefix) })
}

func isUnknown(reply rig.Reply) bool {
	return reply.Kind == rig.Error && strings.HasPrefix(reply.Text, "ERR outcome unknown")
}

// run has the key's leader carry out commands, and resends only what was certainly not applied.
func (s *scenario) run(key string, commands ...[]string) (replies []rig.Reply) {
	s.t.Helper()
	if s.lastLeader == nil {
		s.leader(key)
	}
	for deadline := time.Now().Add(rig.Patience); ; s.leader(key) {
		got, err := s.call(s.lastLeader.Addr(), rig.Patience, commands[len(replies):]...)
		if !errors.Is(err, errUnsent) {
			s.must(err)
		}
		refused := slices.IndexFunc(got, isRefusal)
		if refused >= 0 {
			got, err = got[:refused], got[refused].Err()
		}
		for _, reply := range got {
			s.must(reply.Err())
		}
		if replies = append(replies, got...); err == nil {
			return replies
		}
		if time.Now().After(deadline) {
			s.t.Fatal(err)
		}
	}
}

// do runs one command, given as words, in the slot of orders.
func (s *scenario) do(format string, args ...any) rig.Reply {
	s.t.Helper()
	return s.run(orders, words(format, args...))[0]
}

func words(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }

func clientAddrs(nodes ...*chaos.Node) (addrs []string) {
	for _, n := range nodes {
		addrs = append(addrs, n.Addr(), n.ProxyAddr())
	}
	return addrs
}

func entryIDs(entries rig.Reply) (ids []string) {
	for _, entry := range entries.Items {
		ids = append(ids, entry.Items[0].Text)
	}
	return ids
}

// deliveredIDs takes the reply to a read of one stream.
func deliveredIDs(read rig.Reply) []string {
	if len(read.Items) == 0 {
		return nil
	}
	return entryIDs(read.Items[0].Items[1])
}
