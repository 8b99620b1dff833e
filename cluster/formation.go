package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"braid/internal/wake"
	"braid/transport/peer"
)

const (
	greetTime = 5 * time.Second
	// quickGreetTime is all that a start is delayed by founders that do not answer.
	quickGreetTime = 300 * time.Millisecond
)

// waitingError says why formation cannot go on yet.
type waitingError struct{ error }

func waitingf(format string, args ...any) error { return waitingError{fmt.Errorf(format, args...)} }

// hello opens a talk on the Formation service.
type hello struct {
	// Admit, if set, asks the cluster to take the caller in under this name.
	Admit string
}

// greeting answers a hello.
type greeting struct {
	Name      string
	Join      []string
	HadState  bool // it lost its identity or was removed, so a cluster may exist
	Cluster   peer.ClusterID
	Founding  *founding
	Admission *admission

	// The caller fills these in.
	addr string
	node peer.NodeID
	err  error
}

func (n *Node) serveGreeting(conn *peer.Conn) {
	_ = conn.SetDeadline(time.Now().Add(greetTime)) // a closed connection fails below
	_ = respond(conn, func(h hello) greeting {
		id := n.identity.get()
		g := greeting{Name: n.config.Name, Join: n.config.Join, HadState: n.identity.lost != nil || id.Former != "", Cluster: id.Cluster, Founding: id.Founding}
		if h.Admit != "" && id.Cluster != "" && conn.RemoteCluster() == "" {
			g.Admission = n.requestAdmission(namedNode{conn.Remote().Node, h.Admit})
		}
		return g
	})
}

func (n *Node) greet(ctx context.Context, addr string, h hello) greeting {
	conn, err := n.network.DialAddr(ctx, addr, peer.Formation)
	if err != nil {
		return greeting{addr: addr, err: err}
	}
	defer func() { _ = conn.Close() }()
	g, err := ask[greeting](ctx, conn, h)
	g.addr, g.node, g.err = addr, conn.Remote().Node, err
	return g
}

// greetFounders returns a greeting for each address in Join, this node's own included.
func (n *Node) greetFounders(patience time.Duration) []greeting {
	return n.greetAll(n.config.Join, patience)
}

func (n *Node) greetAll(addrs []string, patience time.Duration) []greeting {
	ctx, cancel := context.WithTimeout(n.ctx, patience)
	defer cancel()
	greetings := make([]greeting, len(addrs))
	var all sync.WaitGroup
	for i, addr := range addrs {
		all.Go(func() { greetings[i] = n.greet(ctx, addr, hello{}) })
	}
	all.Wait()
	return greetings
}

func (n *Node) exceptSelf(greetings []greeting) []greeting {
	return slices.DeleteFunc(slices.Clone(greetings), func(g greeting) bool { return g.node == n.id })
}

func countIn(cluster peer.ClusterID, greetings []greeting) (count int) {
	for _, g := range greetings {
		if g.err == nil && g.Cluster == cluster {
			count++
		}
	}
	return count
}

// checkCluster fails if most of the other founders belong to another cluster than the directory does.
func (n *Node) checkCluster() error {
	own, others := n.identity.get().Cluster, n.exceptSelf(n.greetFounders(quickGreetTime))
	for _, g := range others {
		if g.Cluster != "" && g.Cluster != own && 2*countIn(g.Cluster, others) > len(others) {
			return fmt.Errorf("data directory %s belongs to cluster %s, but the nodes in --join belong to cluster %s: "+
				"correct --dir or --join, or use an empty directory to join them", n.dir.root, own, g.Cluster)
		}
	}
	return nil
}

// awaitOwnCluster repeats checkCluster until some node of the cluster has been heard.
func (n *Node) awaitOwnCluster() {
	for len(n.config.Join) > 0 && wake.Sleep(n.ctx, time.Second) && len(n.reports.current()) == 0 {
		if err := n.checkCluster(); err != nil {
			n.fail(err)
		}
	}
}

// form returns once the node belongs to a cluster.
func (n *Node) form() error {
	began, complained := time.Now(), time.Now().Add(-8*time.Second)
	for n.identity.get().Cluster == "" {
		err := n.tryToForm(n.greetFounders(greetTime))
		if !errors.As(err, new(waitingError)) {
			return err
		}
		if time.Since(complained) > 10*time.Second {
			complained = time.Now()
			n.log.Warn("not in a cluster yet", "reason", err)
		}
		if !wake.Sleep(n.ctx, min(10*time.Millisecond+time.Since(began)/10, 500*time.Millisecond)) {
			return errClosed
		}
	}
	return nil
}

func (n *Node) tryToForm(greetings []greeting) error {
	others := n.exceptSelf(greetings)
	var members []greeting
	for _, g := range others {
		// An address that now belongs to some other cluster's node fails both tests.
		if g.Cluster != "" && (slices.Equal(g.Join, n.config.Join) || countIn(g.Cluster, others) == len(others)) {
			members = append(members, g)
		}
	}
	if former := n.greetFormerPeers(); len(former) > 0 {
		members = former
	}
	if len(members) == 0 {
		return n.tryToFound(greetings)
	}
	if countIn(members[0].Cluster, members) < len(members) {
		return waitingf("the nodes in --join belong to different clusters")
	}
	for _, g := range members {
		if g.Founding != nil && g.Founding.Layout.nameOf(n.id) != "" {
			return n.adopt(g.Cluster, g.Founding)
		}
	}
	return n.joinThrough(members[rand.N(len(members))])
}

// tryToFound makes a cluster if every founder is up and empty, and this node is the first.
func (n *Node) tryToFound(greetings []greeting) error {
	if len(greetings) == 0 {
		greetings = []greeting{{Name: n.config.Name, node: n.id}}
	}
	if former := n.identity.get().Former; former != "" {
		return waitingf("no node answers of cluster %s, from which this one was removed: empty %s to make another", former, n.dir.root)
	}
	founders := &layout{}
	for _, g := range greetings {
		switch {
		case g.err != nil:
			return waitingf("every founder must be up: %w", g.err)
		case g.node != n.id && !slices.Equal(g.Join, n.config.Join):
			return waitingf("every node needs the same --join, and %s has %q", g.addr, strings.Join(g.Join, ","))
		case founders.nameOf(g.node) != "":
			return fmt.Errorf("--join names the node at %s twice", g.addr)
		case founders.idOf(g.Name) != "" && g.node == n.id:
			return fmt.Errorf("two founders are named %q: give each node its own --name", g.Name)
		case founders.idOf(g.Name) != "":
			return waitingf("two founders are named %q: give each node its own --name", g.Name)
		}
		founders.Nodes = append(founders.Nodes, namedNode{g.node, g.Name})
	}
	if n.identity.lost != nil {
		return fmt.Errorf("no other node can rebuild this one: %w", n.identity.lost)
	}
	if i := slices.IndexFunc(greetings, func(g greeting) bool { return g.HadState }); i >= 0 {
		return waitingf("%s holds data of an earlier cluster", greetings[i].addr)
	}
	if greetings[0].node != n.id {
		return waitingf("%s has yet to found the cluster", greetings[0].addr)
	}
	return n.adopt(peer.NewClusterID(), &founding{firstLayout(founders.Nodes, n.config.Shards), newIncarnation()})
}

func (n *Node) adopt(cluster peer.ClusterID, f *founding) error {
	return n.identity.update(func(id *identity) { id.Cluster, id.Layout, id.Founding, id.Unborn = cluster, f.Layout, f, true })
}

func (n *Node) joinThrough(member greeting) error {
	ctx, cancel := context.WithTimeout(n.ctx, greetTime)
	defer cancel()
	g := n.greet(ctx, member.addr, hello{Admit: n.config.Name})
	switch a := g.Admission; {
	case g.err != nil:
		return waitingError{g.err}
	case a == nil || g.Cluster != member.Cluster:
		return waitingf("%s has left its cluster", g.addr)
	case a.Refused:
		return errors.New(a.Reason)
	case a.Layout == nil:
		return waitingf("the cluster cannot admit a node now: %s", a.Reason)
	}
	if n.identity.lost != nil {
		n.log.Error("joining as a new node, to be rebuilt from the others", "cause", n.identity.lost)
		names, err := n.dir.replicaNames()
		for _, name := range names {
			err = errors.Join(err, n.dir.setAside(name))
		}
		if err != nil {
			return err
		}
	}
	return n.identity.update(func(id *identity) { id.Cluster, id.Layout, id.Former = g.Cluster, g.Admission.Layout, "" })
}
