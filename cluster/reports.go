package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"braid/cluster/group"
	"braid/fsm"
	"braid/internal/wake"
	"braid/transport/peer"
)

const (
	pollTime = 400 * time.Millisecond
	// pollPatience is how long a node may take to answer before it counts as unreachable.
	pollPatience = time.Second
)

type reportQuery struct {
	Revision uint64 // of the asker's layout
	Detail   bool   // for an operator
}

// report is what a node says of itself.
type report struct {
	Revision    uint64     // of its layout
	EntryFormat fsm.Format // the newest that it reads
	Layout      *layout    `json:",omitempty"` // if it is newer than the asker's
	Draining    bool       `json:",omitempty"`
	DiskFull    bool       `json:",omitempty"`
	Replicas    map[group.ID]replicaReport
	Damaged     []group.ID `json:",omitempty"` // replicas that wait to be rebuilt

	DiskFreeBytes int64 `json:",omitempty"`

	asked time.Time
}

type replicaReport struct {
	Incarnation uint64
	State       group.State
	CaughtUp    bool
	Detail      *replicaDetail `json:",omitempty"`
}

type replicaDetail struct {
	Serving   bool
	Members   []group.Replica
	Stats     group.Stats
	Applied   uint64
	DiskBytes int64
}

func (n *Node) report(q reportQuery) *report {
	r := &report{
		Draining: n.draining.Load(), DiskFull: n.disk.full.Load(), DiskFreeBytes: n.disk.freeBytes.Load(),
		Replicas: map[group.ID]replicaReport{}, EntryFormat: fsm.NewestFormat,
	}
	l := n.agreedLayout()
	if r.Revision = l.Revision; l.Revision > q.Revision {
		r.Layout = l
	}
	for _, local := range n.localReplicas() {
		r.Replicas[local.id] = local.report(q.Detail)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r.Damaged = slices.Collect(maps.Keys(n.damaged))
	return r
}

func (r *replica) report(withDetail bool) replicaReport {
	stats := r.group.Stats()
	summary := replicaReport{Incarnation: r.self.Incarnation, State: r.group.State(), CaughtUp: stats.CaughtUp}
	if !withDetail {
		return summary
	}
	d := &replicaDetail{Serving: summary.State.Leading, Members: r.group.Members(), Stats: stats, DiskBytes: stats.LogBytes}
	if s := r.shard; s != nil {
		d.Serving, d.Applied = s.term.Load() != 0, s.store.AppliedIndex()
		d.DiskBytes += s.store.Stats().DiskBytes
	}
	summary.Detail = d
	return summary
}

// reports holds the last report of each other node that can be reached.
type reports struct {
	mu     sync.Mutex
	byNode map[peer.NodeID]*report // replaced, never modified
	// silent holds the nodes that have answered, and now neither answer nor refuse a connection.
	silent map[peer.NodeID]bool
}

func (rs *reports) isSilent(node peer.NodeID) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.silent[node]
}

func (rs *reports) current() map[peer.NodeID]*report {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byNode
}

// set records the outcome of a poll that began at asked. A nil report means no answer, and err says why.
func (rs *reports) set(node peer.NodeID, asked time.Time, r *report, err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if old := rs.byNode[node]; old != nil && old.asked.After(asked) {
		return
	}
	if rs.silent == nil {
		rs.silent = map[peer.NodeID]bool{}
	}
	rs.silent[node] = r == nil && !errors.Is(err, peer.ErrGone) && (rs.byNode[node] != nil || rs.silent[node])
	next := map[peer.NodeID]*report{}
	maps.Copy(next, rs.byNode)
	if delete(next, node); r != nil {
		r.asked, next[node] = asked, r
	}
	rs.byNode = next
}

// poll asks a node for its report now. It returns nil if there is no answer.
func (n *Node) poll(ctx context.Context, node peer.NodeID, detail bool) *report {
	asked := time.Now()
	limited, cancel := context.WithTimeout(ctx, pollPatience+n.config.Slack)
	defer cancel()
	answer, err := n.control(limited, node, controlRequest{Report: &reportQuery{n.layout().Revision, detail}})
	if err != nil {
		answer.Report = nil
	}
	if node != n.id && ctx.Err() == nil {
		n.reports.set(node, asked, answer.Report, err)
	}
	if answer.Report != nil {
		n.learnLayout(answer.Report.Layout)
		if l := n.agreedLayout(); node != n.id && l.nameOf(n.id) != "" {
			n.acknowledged.Store(true)
		}
	}
	return answer.Report
}

// pollAll returns the detailed reports of all the nodes that answer, this one included.
func (n *Node) pollAll(ctx context.Context) map[peer.NodeID]*report {
	var (
		mu      sync.Mutex
		all     sync.WaitGroup
		answers = map[peer.NodeID]*report{}
	)
	for _, node := range n.layout().Nodes {
		all.Go(func() {
			if r := n.poll(ctx, node.ID, true); r != nil {
				mu.Lock()
				defer mu.Unlock()
				answers[node.ID] = r
			}
		})
	}
	all.Wait()
	return answers
}

func (n *Node) pollWhileMember(node peer.NodeID) {
	defer func() { n.reports.set(node, time.Now(), nil, peer.ErrGone) }()
	for n.layout().nameOf(node) != "" {
		n.poll(n.ctx, node, false)
		pause := wake.UntilBeat(pollTime)
		if _, planned := n.agreedLayout().splitting(); planned {
			pause = splitPollTime
			wake.Poke(n.changed)
		}
		if !wake.Sleep(n.ctx, pause) {
			return
		}
	}
}
