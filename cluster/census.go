package cluster

import (
	"context"
	"slices"

	"braid/engine"
	"braid/engine/inspect"
)

// censusEffort is what one call of Census spends on each node. It is less than a scrape's, since a person waits.
const censusEffort = surveyEffort / 8

// ShardCensus is a leader's count of its shard's streams and consumer groups.
type ShardCensus struct {
	Shard  ShardID             `json:"shard"`
	Totals *engine.GroupTotals `json:"totals"` // nil until the first count is complete
	Groups []CensusGroup       `json:"groups"` // all, or those found to be worst
}

// CensusGroup is a consumer group, with its names as bytes, which JSON keeps intact.
type CensusGroup struct {
	Stream []byte `json:"stream"`
	Group  []byte `json:"group"`
	Cut    bool   `json:"cut"` // one of the names is
	inspect.Backlog
}

// Census carries on the count of every shard whose leader answers, in a bounded time.
func (n *Node) Census(ctx context.Context) []ShardCensus {
	all := []ShardCensus{}
	for _, answer := range n.askAll(ctx, controlRequest{Census: true}) {
		all = append(all, answer.Census...)
	}
	return all
}

func (n *Node) surveyLed() (counts []ShardCensus) {
	led := n.ledReplicas()
	for _, r := range led {
		census := r.shard.survey(censusEffort / len(led))
		count := ShardCensus{Shard: r.id, Groups: []CensusGroup{}}
		if census.TotalsMs != 0 {
			count.Totals = &census.Totals
		}
		for _, g := range census.Shown {
			cut := max(len(g.Stream), len(g.Group)) > engine.MaxShownNameBytes
			count.Groups = append(count.Groups, CensusGroup{[]byte(g.Stream), []byte(g.Group), cut, g.Backlog})
		}
		counts = append(counts, count)
	}
	return counts
}

func (n *Node) ledReplicas() []*replica {
	return slices.DeleteFunc(n.localReplicas(), func(r *replica) bool { return r.shard == nil || r.shard.term.Load() == 0 })
}
