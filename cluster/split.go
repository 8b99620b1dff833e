package cluster

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/engine"
	"braid/fsm"
	"braid/internal/wake"
	"braid/slots"
	"braid/transport/peer"
)

// A split has these steps, each of which is repeated after a crash:
//
//  1. The metadata group's leader puts the plan in the layout.
//  2. The parent's leader stops serving, and commits one entry that names the child and its founders.
//  3. Applying it, each founder drafts the child from a checkpoint, gives up the upper
//     slots durably, and only then lets the draft run. So no replay makes a child again.
//  4. The child's first entry gives up the lower slots. It serves nothing before that.
//  5. Once the child serves, the layout follows. Until then the parent takes no
//     snapshot, so a majority of the founders cannot skip the entry.

// splitPollTime paces polls during a split, so that every node soon finds the child's leader.
const splitPollTime = 40 * time.Millisecond

// layout is the agreed layout, but with a planned split carried out once some replica has applied it.
func (n *Node) layout() *layout {
	l := n.agreedLayout()
	if p, planned := l.splitting(); planned && group.ID(n.newestShard.Load()) >= p.Split.Child {
		return l.divided()
	}
	return l
}

// noticeSplit looks for a replica that has applied the planned split. Only the node's loop calls it.
func (n *Node) noticeSplit() {
	p, planned := n.agreedLayout().splitting()
	if !planned {
		return
	}
	r := n.replica(p.ID)
	applied := r != nil && r.shard.endsBefore(p.Split.At)
	for _, said := range n.reports.current() {
		applied = applied || said.Replicas[p.Split.Child].Incarnation != 0
	}
	if applied {
		n.newestShard.Store(uint32(p.Split.Child))
	}
}

// endsBefore reports whether the shard has a range, which a split has cut short of slot.
func (s *shard) endsBefore(slot slots.Slot) bool {
	owned, epoch := s.store.Ownership()
	return epoch != 0 && owned.Last < slot
}

// isAheadOfLayout reports whether the replica has applied a split that the agreed layout does not show as done.
func (n *Node) isAheadOfLayout(r *replica) bool {
	return r.shard != nil && r.shard.endsBefore(n.agreedLayout().placementOf(r.id).Slots.Last)
}

// shouldSplit waits until the nodes that answer know the plan, so that they follow at once.
func (n *Node) shouldSplit(r *replica, p placement, reports map[peer.NodeID]*report) bool {
	if p.Split == nil || r.shard.term.Load() == 0 || r.shard.endsBefore(p.Split.At) {
		return false
	}
	for _, said := range reports {
		if said.Revision < n.agreedLayout().Revision {
			return false
		}
	}
	return true
}

// flushAhead has a follower flush beside its leader, once a split is planned. The child
// elects nobody until a follower has drafted it, which would otherwise begin with that flush.
func (n *Node) flushAhead(r *replica, p placement) {
	if p.Split != nil && r.flushedFor != p.Split.Child {
		r.flushedFor = p.Split.Child
		n.running.Go(func() { _ = r.shard.store.Sync() }) // a store that fails reports that itself
	}
}

// proposeSplit commits the split between two tenures of one term: what was
// accepted for the old range is applied before it, or else is routed again.
func (r *replica) proposeSplit(plan split) error {
	s := r.shard
	// Flushing first shortens the pause.
	if err := s.store.Sync(); err != nil {
		return err
	}
	s.proposing.Lock()
	defer s.proposing.Unlock()
	term := s.term.Load()
	if term == 0 {
		return errNotLeader
	}
	order := &fsm.Split{Child: uint32(plan.Child), At: plan.At}
	for _, m := range r.group.Members() {
		if m.Voter {
			order.Founders = append(order.Founders, fsm.Founder{Node: string(m.Node), Incarnation: m.Incarnation})
		}
	}
	// This replica applies the entry first, and has the clients, so it takes the place of the child's first leader.
	own := slices.IndexFunc(order.Founders, func(f fsm.Founder) bool { return f.Node == string(r.self.Node) })
	if own < 0 {
		return errNotLeader
	}
	first := int(plan.Child) % len(order.Founders)
	order.Founders[own], order.Founders[first] = order.Founders[first], order.Founders[own]

	s.resign(term + 1)
	defer wake.Poke(s.elected)
	entry := fsm.Entry{Header: s.header(term, 0), Split: order}
	return r.group.Propose(entry.Encode())
}

// origin is kept in a draft of a child once it is whole.
type origin struct {
	Child group.ID
	At    slots.Slot
}

const originFile = "origin"

func (d replicaDirectory) child() replicaDirectory {
	return replicaDirectory{directory: directory{d.fs, d.root + ".child"}, id: d.id}
}

// applySplit is step 3. giveUp applies the entry to the parent.
func (n *Node) applySplit(r *replica, index uint64, order fsm.Split, giveUp func() error) error {
	n.bearing.Lock()
	defer n.bearing.Unlock()
	var founders []group.Member
	for _, f := range order.Founders {
		founders = append(founders, group.Member{Node: peer.NodeID(f.Node), Incarnation: f.Incarnation})
	}
	// A replica that was added later may be replaying the log from its start.
	if slices.Contains(founders, r.self) {
		if err := n.dir.replica(r.id).draftChild(r, index, origin{group.ID(order.Child), order.At}, founders); err != nil {
			return err
		}
	}
	if err := giveUp(); err != nil {
		return err
	}
	if err := r.shard.store.Sync(); err != nil {
		return err
	}
	return n.deliverChild(r.id, r.shard.store)
}

func (d replicaDirectory) draftChild(parent *replica, index uint64, from origin, founders []group.Member) error {
	draft, store := d.child(), parent.shard.store
	if err := errors.Join(d.fs.RemoveAll(draft.root), record.MakeDir(d.fs, draft.root)); err != nil {
		return err
	}
	// Clients are waiting, so the parts are synced side by side.
	var parts errgroup.Group
	parts.Go(func() error { return store.Checkpoint(draft.state()) })
	parts.Go(func() error {
		return group.CreateAt(draft.storage(), parent.self, founders, index, store.AppliedIndex())
	})
	parts.Go(func() error { return record.Save(d.fs, draft.member(), parent.self) })
	if err := parts.Wait(); err != nil {
		return err
	}
	return record.Save(d.fs, draft.path(originFile), from)
}

// deliverChild puts a parent's draft, if it has one, where it will run, provided that the
// parent's durable state is past the split and the child is not there already. Any other draft is deleted.
func (n *Node) deliverChild(parent group.ID, store *engine.Engine) error {
	disk, draft := n.dir.fs, n.dir.replica(parent).child()
	from, err := record.Load[origin](disk, draft.path(originFile))
	if err != nil && !record.Lost(err) {
		return err
	}
	if owned, epoch := store.Ownership(); err == nil && epoch != 0 && owned.Last < from.At {
		if child := n.dir.replica(from.Child); child.isAbsent() {
			defer wake.Poke(n.changed)
			return record.Rename(disk, draft.root, child.root)
		}
	}
	return disk.RemoveAll(draft.root)
}

func (d directory) isAbsent() bool {
	_, err := d.fs.Stat(d.root)
	return errors.Is(err, fs.ErrNotExist)
}

// awaitBirth waits for as long as a missing replica may yet come from its parent's on this node.
func (n *Node) awaitBirth(ctx context.Context, id group.ID) {
	for n.isExpected(id) && wake.Sleep(ctx, retryTime) {
	}
}

func (n *Node) isExpected(id group.ID) bool {
	n.bearing.Lock()
	defer n.bearing.Unlock()
	l := n.layout()
	p := l.placementOf(id)
	if p.Parent == metaGroup || !p.includes(n.id) || !l.placementOf(p.Parent).includes(n.id) || !n.dir.replica(id).isAbsent() {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	parent := n.replicas[p.Parent]
	if parent == nil {
		return !n.damaged[p.Parent]
	}
	owned, epoch := parent.shard.store.Ownership()
	return epoch != 0 && owned.Contains(p.Slots.First)
}
