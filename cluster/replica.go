package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/engine"
	"braid/fsm"
	"braid/internal/wake"
)

// replica is this node's running member of one group.
type replica struct {
	id    group.ID
	self  group.Member
	group *group.Group
	shard *shard // nil in the metadata group

	// ctx ends when the replica has to stop, and its cause says why.
	ctx  context.Context
	fail context.CancelCauseFunc

	// busy is set during a handover or a change of members.
	busy atomic.Bool
	// flushedFor is the child of the last split that it has prepared for. Only the node's loop uses it.
	flushedFor group.ID
	// lastLed is when it last knew a leader. Only the node's loop writes it.
	lastLed atomic.Pointer[time.Time]
}

func newIncarnation() uint64 { return rand.Uint64() | 1 }

// createFirstReplicas gives a founder its replicas. A crash repeats it, since none has run yet.
func (n *Node) createFirstReplicas() error {
	id := n.identity.get()
	if !id.Unborn {
		return nil
	}
	for _, p := range id.Founding.Layout.Groups {
		var founders []group.Member
		for _, node := range p.Nodes {
			founders = append(founders, group.Member{Node: node, Incarnation: id.Founding.Incarnation})
		}
		if p.includes(n.id) {
			self := group.Member{Node: n.id, Incarnation: id.Founding.Incarnation}
			if err := n.dir.replica(p.ID).create(self, founders, n.memory); err != nil {
				return err
			}
		}
	}
	return n.identity.update(func(id *identity) { id.Unborn = false })
}

// create makes a replica's files, in place of any that are there. Without founders it waits to be added.
func (d replicaDirectory) create(self group.Member, founders []group.Member, memory *engine.Memory) error {
	draft := replicaDirectory{directory{d.fs, d.root + ".new"}, d.id}
	if err := errors.Join(d.fs.RemoveAll(d.root), d.fs.RemoveAll(draft.root), record.MakeDir(d.fs, draft.root)); err != nil {
		return err
	}
	if err := errors.Join(draft.createState(memory), group.Create(draft.storage(), self, founders)); err != nil {
		return err
	}
	if founders == nil {
		if err := record.Save(d.fs, draft.unfinished(), true); err != nil {
			return err
		}
	}
	if err := record.Save(d.fs, draft.member(), self); err != nil {
		return err
	}
	return record.Rename(d.fs, draft.root, d.root)
}

func (d replicaDirectory) createState(memory *engine.Memory) error {
	if d.id == metaGroup {
		return saveMetaState(directory{d.fs, d.state()}, metaState{})
	}
	store, err := engine.Open(engine.Options{Dir: d.state(), FS: d.fs, Memory: memory, Create: true})
	if err != nil {
		return err
	}
	return store.Close()
}

// runReplica runs a replica until it fails or the node stops, and says why it ended.
func (n *Node) runReplica(id group.ID) (err error) {
	dir, r := n.dir.replica(id), &replica{id: id}
	r.ctx, r.fail = context.WithCancelCause(n.ctx)
	defer r.fail(nil)
	if r.self, err = record.Load[group.Member](dir.fs, dir.member()); err != nil {
		return err
	}
	if r.self.Node != n.id {
		return damagef("%s belongs to another node", dir.member())
	}
	log := n.log.With("group", replicaName(id))
	config := group.Config{
		ID: id, Self: r.self, Storage: dir.storage(), Logger: log, Clock: n.config.Clock, Slack: n.config.Slack,
		OnChange: func() { wake.Poke(n.changed) }, OnFailure: r.fail, HoldsLog: func() bool { return n.isAheadOfLayout(r) },
	}
	if id == metaGroup {
		if config.Machine, err = openMetaMachine(directory{dir.fs, dir.state()}, n.learnLayout); err != nil {
			return err
		}
	} else {
		store, err := engine.Open(engine.Options{Dir: dir.state(), FS: dir.fs, Memory: n.memory, Logger: log, OnFailure: r.fail})
		if err != nil {
			return err
		}
		r.shard = newShard(n.layout().placementOf(id).Slots, n.clock, store)
		config.Machine = fsm.New(store, &applier{node: n, replica: r, shard: r.shard})
		defer func() {
			if err := r.shard.close(); err != nil {
				log.Warn("the state was not saved, so the next start replays the log", "error", err)
			}
		}()
		n.bearing.Lock()
		err = n.deliverChild(id, store)
		if n.bearing.Unlock(); err != nil {
			return err
		}
	}
	if r.group, err = n.host.Start(config); err != nil {
		return err
	}
	n.serveReplica(r)
	return context.Cause(r.ctx)
}

func (n *Node) serveReplica(r *replica) {
	var workers sync.WaitGroup
	if s := r.shard; s != nil {
		s.group = r.group
		for _, work := range []func(context.Context){s.propose, s.follow, s.runTimers} {
			workers.Go(func() { work(r.ctx) })
		}
	}
	workers.Go(func() { n.finishBuilding(r) })
	workers.Go(func() { n.checkInBackground(r) })
	n.mu.Lock()
	n.replicas[r.id] = r
	n.mu.Unlock()
	wake.Poke(n.changed)

	<-r.ctx.Done()

	n.mu.Lock()
	delete(n.replicas, r.id)
	n.mu.Unlock()
	wake.Poke(n.changed)
	if cause := context.Cause(r.ctx); !isDamage(cause) && !errors.Is(cause, errMovedAway) {
		n.fail(cause) // now, as stopping may wait for a disk that has hung
	}
	r.group.Stop()
	if r.shard != nil {
		r.shard.abandon()
	}
	workers.Wait()
}
