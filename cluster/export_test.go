package cluster

import (
	"time"

	"braid/engine"
)

// SlowDown has the node take its shard's commands for very slow ones.
func (n *Node) SlowDown(id ShardID) {
	q := &n.replica(id).shard.writes
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pace.commandTime = time.Second
}

// PauseAfterWrite starts write, and pauses the shard as for a handover while the first entry is in flight.
func (n *Node) PauseAfterWrite(id ShardID, write func()) (resume func()) {
	s := n.replica(id).shard
	proposals := func() uint64 {
		s.writes.mu.Lock()
		defer s.writes.mu.Unlock()
		return s.writes.serial
	}
	_ = s.store.View(0, func(*engine.Step) {
		before := proposals()
		go write()
		await(n.ctx, time.Minute, func() bool { return proposals() > before })
		s.paused.Store(true)
	})
	return s.resume
}
