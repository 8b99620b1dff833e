package cluster

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"braid/cluster/record"
	"braid/internal/wake"
	"braid/transport/peer"
)

// identity is what a node knows of itself and its cluster.
type identity struct {
	Format  int // of the directory
	Node    peer.NodeID
	Started int64 // counts the node's starts
	Cluster peer.ClusterID
	Layout  *layout
	// Former is the cluster that the node was removed from, until it has joined again. It must not found another.
	Former peer.ClusterID `json:",omitempty"`
	// Founding is kept for founders that have yet to hear of it.
	Founding *founding
	// Unborn means that the node is a founder whose replicas have never run.
	Unborn bool
}

// founding is the first founder's record of a new cluster.
type founding struct {
	Layout      *layout
	Incarnation uint64 // of every first replica
}

// identityFile holds the identity, which can be read while it is being saved.
type identityFile struct {
	dir     directory
	saving  sync.Mutex
	current atomic.Pointer[identity]
	// lost says why the directory's replicas have no identity. The node then has
	// a new one, which stays off the disk until a cluster takes the node in.
	lost error
}

func openIdentity(dir directory) (*identityFile, error) {
	f := &identityFile{dir: dir}
	stored, err := record.Load[identity](dir.fs, dir.identity())
	if record.Lost(err) {
		replicas, listErr := dir.replicaNames()
		if listErr != nil {
			return nil, listErr
		}
		if len(replicas) > 0 || !errors.Is(err, fs.ErrNotExist) {
			f.lost = err
		}
		stored = identity{Format: directoryFormat, Node: peer.NewNodeID()}
	} else if err != nil {
		return nil, err
	}
	if err := checkDirectoryFormat(dir, stored); err != nil {
		return nil, err
	}
	f.current.Store(&stored)
	return f, f.forgetIfRemoved()
}

func (f *identityFile) get() *identity { return f.current.Load() }

// update saves a changed copy of the identity.
func (f *identityFile) update(change func(*identity)) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	next := *f.get()
	if change(&next); next == *f.get() {
		return nil
	}
	if err := record.Save(f.dir.fs, f.dir.identity(), next); err != nil {
		return err
	}
	f.current.Store(&next)
	return nil
}

// agreedLayout is the newest layout that the node knows the metadata group to have committed.
func (n *Node) agreedLayout() *layout { return n.identity.get().Layout }

// learnLayout keeps l if it is the newest yet.
func (n *Node) learnLayout(l *layout) {
	if l == nil || l.Revision <= n.agreedLayout().Revision {
		return
	}
	if err := n.identity.update(func(id *identity) {
		if l.Revision > id.Layout.Revision {
			id.Layout = l
		}
	}); err != nil {
		n.fail(err)
	}
	wake.Poke(n.changed)
	wake.Poke(n.newCard)
}

// rememberPeers keeps the other nodes' addresses for the next start.
func (n *Node) rememberPeers() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.newCard:
		}
		var cards []peer.Card
		for _, node := range n.layout().Nodes {
			if card, known := n.network.Card(node.ID); known {
				cards = append(cards, card)
			}
		}
		if err := record.Save(n.dir.fs, n.dir.peers(), cards); err != nil {
			n.fail(err)
		}
	}
}

// recallPeers passes over a damaged file, since addresses can be found again.
func (n *Node) recallPeers() {
	cards, _ := record.Load[[]peer.Card](n.dir.fs, n.dir.peers())
	for _, card := range cards {
		n.network.Learn(card)
	}
}
