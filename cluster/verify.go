package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"braid/cluster/group"
	"braid/engine"
	"braid/fsm"
	"braid/internal/wake"
)

// checkShare keeps background checks to one part in this many of the time, however much data there is.
const checkShare = 50

// digestQuery names a replica, and the entry at which to take its digest.
type digestQuery struct {
	Shard   ShardID
	Replica group.Member
	Serial  uint64
}

// Verify has the replicas of every shard compare their content.
func (n *Node) Verify(ctx context.Context) Verification {
	topology, err := n.AwaitTopology(ctx)
	if err != nil {
		return Verification{}
	}
	v := Verification{Equal: true}
	for _, s := range topology.Shards {
		result := n.verifyShard(ctx, s.ID)
		v.Shards, v.Equal = append(v.Shards, result), v.Equal && result.agree()
	}
	return v
}

func (n *Node) verifyShard(ctx context.Context, id ShardID) ShardDigests {
	err := ErrUnavailable
	for deadline := time.Now().Add(holdTime); time.Now().Before(deadline); wake.Sleep(ctx, tickTime) {
		if leader, _ := n.leaderOf(id); leader != "" {
			var answer controlReply
			if answer, err = n.control(ctx, leader, controlRequest{Compare: &id}); err == nil && answer.Comparison != nil {
				return *answer.Comparison
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return ShardDigests{ID: id, Error: fmt.Sprint(err)}
}

func (d ShardDigests) agree() bool {
	return d.Error == "" && d.votesFor(d.Replicas[0].Digest) == len(d.Replicas)
}

func (d ShardDigests) votesFor(digest string) (votes int) {
	for _, r := range d.Replicas {
		if r.Digest == digest && digest != "" {
			votes++
		}
	}
	return votes
}

// compareReplicas runs on a shard's leader. A replica that a majority contradicts is rebuilt.
func (n *Node) compareReplicas(ctx context.Context, id ShardID) (*ShardDigests, error) {
	r := n.replica(id)
	if r == nil || r.shard == nil || r.shard.term.Load() == 0 {
		return nil, errNotLeader
	}
	entry := fsm.Entry{Header: r.shard.header(r.shard.term.Load(), rand.Uint64())}
	entry.Digest = true
	if err := r.group.Propose(entry.Encode()); err != nil {
		return nil, err
	}
	l, members := n.layout(), r.group.Members()
	nodes := l.placementOf(id).Nodes
	result := &ShardDigests{ID: id, Replicas: make([]ReplicaDigest, len(nodes))}
	queries := make([]digestQuery, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		out := &result.Replicas[i]
		out.Node = l.nameOf(node)
		at := slices.IndexFunc(members, func(m group.Replica) bool { return m.Node == node })
		if at < 0 || !n.isReachable(node) {
			out.Error = "the replica is not running"
			continue
		}
		queries[i] = digestQuery{id, members[at].Member, entry.Serial}
		all.Go(func() {
			answer, err := n.control(ctx, node, controlRequest{Digest: &queries[i]})
			if err != nil || answer.Digest == nil {
				out.Error = fmt.Sprint(err)
				return
			}
			out.Digest = fmt.Sprintf("%016x", answer.Digest.Sum)
			if node == n.id {
				result.Index = answer.Digest.Index
			}
		})
	}
	all.Wait()
	for i, own := range result.Replicas {
		for _, other := range result.Replicas {
			if own.Digest == "" || other.Digest == "" || own.Digest == other.Digest || 2*result.votesFor(own.Digest) > len(nodes) {
				continue
			}
			n.log.Error("replicas differ", "group", replicaName(id), "index", result.Index, "name", own.Node, "differs_from", other.Node)
			if 2*result.votesFor(other.Digest) > len(nodes) {
				_, _ = n.control(ctx, nodes[i], controlRequest{Rebuild: &queries[i]}) // or else the next check asks again
				break
			}
		}
	}
	return result, nil
}

func (n *Node) queried(q digestQuery) (*replica, error) {
	r := n.replica(q.Shard)
	if r == nil || r.shard == nil || r.self != q.Replica {
		return nil, errors.New("the replica is not running")
	}
	return r, nil
}

func (n *Node) takeDigest(ctx context.Context, q digestQuery) (*digest, error) {
	r, err := n.queried(q)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	return r.shard.digests.take(ctx, q.Serial)
}

func (n *Node) rebuildDivergent(q digestQuery) error {
	r, err := n.queried(q)
	if err == nil {
		r.fail(damagef("%s differs from the other replicas", n.dir.replica(r.id).state()))
	}
	return err
}

// checkInBackground finds damage that no read has met.
func (n *Node) checkInBackground(r *replica) {
	// The jitter keeps the replicas from all checking at once.
	for pause := n.config.CheckInterval; wake.Sleep(r.ctx, pause+rand.N(pause/2+1)); {
		began := time.Now()
		err := r.group.Scrub(r.ctx)
		if err == nil && r.shard != nil {
			err = r.shard.store.Scrub(r.ctx)
			_, _ = n.compareReplicas(r.ctx, r.id) // only the leader can, and it logs what it finds
		}
		if errors.Is(err, engine.ErrDamaged) || errors.Is(err, group.ErrDamaged) {
			r.fail(err)
		}
		pause = max(n.config.CheckInterval, checkShare*time.Since(began))
	}
}
