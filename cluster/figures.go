package cluster

import (
	"sync"

	"braid/cluster/group"
	"braid/engine"
)

// surveyEffort is what one call of Figures spends on consumer groups, over all shards.
const surveyEffort = 400_000

// Figures are what a node knows of itself without asking another.
type Figures struct {
	Ready, DiskFull bool
	DiskFreeBytes   int64
	Damaged         int             // replicas that wait to be rebuilt
	Reachable       map[string]bool // the other nodes, by name
	Replicas        []ReplicaFigures
}

// ReplicaFigures describe a local replica of a shard, or of the metadata group.
type ReplicaFigures struct {
	ID                 ShardID // 0 is the metadata group
	Leading, HasLeader bool
	Term               uint64
	Log                group.Stats
	Followers          map[string]FollowerFigures // by node name, on the leader
	Shard              *ShardFigures              // nil in the metadata group
}

// FollowerFigures are a leader's view of another replica.
type FollowerFigures struct {
	Lag     uint64 // in log entries
	Healthy bool   // it votes, and has caught up
}

// ShardFigures describe a shard replica's state.
type ShardFigures struct {
	engine.Stats
	AppliedIndex, ElectionsWon uint64
	Census                     engine.Census // empty on a follower
}

// census is a leader's count of its consumer groups, which starts afresh in each term.
type census struct {
	mu   sync.Mutex
	term uint64
	engine.Census
}

// Figures takes a bounded time, however much data there is. Each call carries on the count of consumer groups.
func (n *Node) Figures() Figures {
	f := Figures{Ready: n.Ready(), DiskFull: n.disk.full.Load(), DiskFreeBytes: n.disk.freeBytes.Load(), Reachable: map[string]bool{}}
	if n.Topology() == nil {
		return f
	}
	n.mu.Lock()
	f.Damaged = len(n.damaged)
	n.mu.Unlock()
	l, reports := n.layout(), n.reports.current()
	for _, node := range l.Nodes {
		if node.ID != n.id {
			f.Reachable[node.Name] = reports[node.ID] != nil
		}
	}
	led := len(n.ledReplicas())
	for _, r := range n.localReplicas() {
		f.Replicas = append(f.Replicas, r.figures(l, surveyEffort/max(led, 1)))
	}
	return f
}

func (r *replica) figures(l *layout, effort int) ReplicaFigures {
	state := r.group.State()
	f := ReplicaFigures{
		ID: r.id, Leading: state.Leading, HasLeader: state.Leader != group.Member{}, Term: state.Term,
		Log: r.group.Stats(), Followers: map[string]FollowerFigures{},
	}
	for _, m := range r.group.Members() {
		if name := l.nameOf(m.Node); state.Leading && m.Member != r.self && name != "" {
			f.Followers[name] = FollowerFigures{Lag: f.Log.LastIndex - min(f.Log.LastIndex, m.MatchIndex), Healthy: m.Voter && m.CaughtUp}
		}
	}
	if s := r.shard; s != nil {
		f.Shard = &ShardFigures{Stats: s.store.Stats(), AppliedIndex: s.store.AppliedIndex(), ElectionsWon: s.electionsWon.Load(), Census: s.survey(effort)}
	}
	return f
}

func (s *shard) survey(effort int) engine.Census {
	c := &s.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if term := s.term.Load(); term != c.term {
		c.term, c.Census = term, engine.Census{}
	}
	// A store that fails reports that itself.
	if c.term != 0 && s.store.Survey(&c.Census, s.clock.nowMs(), effort) != nil {
		c.Census = engine.Census{}
	}
	return c.Census
}
