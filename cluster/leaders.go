package cluster

import "slices"

// leadership is a shard's leader, and the other voters that could take over.
type leadership[Node comparable] struct {
	shard  ShardID
	leader Node
	heirs  []Node
}

// relief finds a handover by from that evens leaders out. The node that leads two
// shards fewer may have no replica of from's, so this is the first of the shortest chain to it.
func relief[Node comparable](shards []leadership[Node], from Node) (shard ShardID, to Node, found bool) {
	led := map[Node]int{}
	for _, s := range shards {
		led[s.leader]++
	}
	type link struct {
		node, to Node
		shard    ShardID
	}
	chain := []link{{node: from}}
	for i := 0; i < len(chain); i++ {
		for _, s := range shards {
			if s.leader != chain[i].node {
				continue
			}
			for _, heir := range s.heirs {
				next := link{heir, chain[i].to, chain[i].shard}
				if i == 0 {
					next.to, next.shard = heir, s.shard
				}
				if led[heir] <= led[from]-2 {
					return next.shard, next.to, true
				}
				if led[heir] < led[from] && !slices.ContainsFunc(chain, func(l link) bool { return l.node == heir }) {
					chain = append(chain, next)
				}
			}
		}
	}
	return shard, to, false
}
