package resp

import (
	"slices"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
)

// spread is a command's keys, divided among their shards.
type spread struct {
	shards []cluster.ShardID // in the order of their first keys
	partOf []int             // for each key, the index of its shard
}

func spreadKeys(topology *cluster.Topology, keys [][]byte) spread {
	s := spread{partOf: make([]int, len(keys))}
	for i, key := range keys {
		shard := topology.ShardOf(slots.Of(key)).ID
		if s.partOf[i] = slices.Index(s.shards, shard); s.partOf[i] < 0 {
			s.partOf[i], s.shards = len(s.shards), append(s.shards, shard)
		}
	}
	return s
}

// pick appends those of perKey that belong to a part.
func (s spread) pick(dst, perKey [][]byte, part int) [][]byte {
	for i, arg := range perKey {
		if s.partOf[i] == part {
			dst = append(dst, arg)
		}
	}
	return dst
}

// span serves a command whose keys are in several slots, if it need not be atomic as a whole.
func (c *conn) span(topology *cluster.Topology, command *engine.Command, args [][]byte) error {
	if !c.isProxy() || !slices.Contains([]string{"del", "unlink", "exists", "mget", "xread", "xreadgroup"}, command.Name) {
		return c.crossSlot()
	}
	s := spreadKeys(topology, c.keys)
	switch {
	case len(s.shards) == 1:
		return c.runOn(s.shards[0], slots.Of(c.keys[0]), command, args)
	case command.MovableKeys():
		return c.spanStreams(s, command, args)
	}
	merge := c.combine
	if command.Name == "mget" {
		merge = func(runs []*run) error { return c.interleave(s, runs) }
	}
	return c.scatter(func() {
		for part, shard := range s.shards {
			c.addAnywhere(shard, command, s.pick([][]byte{args[0]}, args[1:], part))
		}
	}, merge)
}

// interleave puts the values of MGET's parts back in the order of its keys.
func (c *conn) interleave(s spread, runs []*run) error {
	parts := make([]*replyReader, len(runs))
	for i, r := range runs {
		parts[i] = readReply(r)
		defer parts[i].close()
		if h := parts[i].header(); h.isError() {
			return h.asError()
		}
	}
	err := c.writeWith(func(w *reply.Writer) { w.Array(len(s.partOf)) })
	for i := 0; i < len(s.partOf) && err == nil; i++ {
		err = parts[s.partOf[i]].copyValues(1, c.emit)
	}
	return err
}
