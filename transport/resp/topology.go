package resp

import (
	"fmt"
	"strconv"
	"strings"

	"braid/cluster"
	"braid/engine/reply"
	"braid/slots"
)

// Only leaders are advertised: a node that is listed as the master of one range
// and a replica of another makes redis-py skip it when it asks every master.

// address is a node's cluster port as Redis writes it, with no brackets around IPv6.
func address(node cluster.NodeInfo) string { return node.Host + ":" + strconv.Itoa(node.Port) }

func fromTopology(write func(w *reply.Writer, t *cluster.Topology)) answer {
	return func(c *conn, w *reply.Writer, _ [][]byte) error {
		topology, err := c.topology()
		if err == nil {
			write(w, topology)
		}
		return err
	}
}

// agree answers the commands that permit what never happens here.
func agree(_ *conn, w *reply.Writer, _ [][]byte) error {
	w.OK()
	return nil
}

func clusterKeySlot(_ *conn, w *reply.Writer, args [][]byte) error {
	w.Int(int64(slots.Of(args[2])))
	return nil
}

func clusterMyID(w *reply.Writer, t *cluster.Topology) { w.BulkString(string(t.Self.ID)) }

// leadership returns the slots that a node leads, with neighbouring ranges joined, and the highest term among them.
func leadership(t *cluster.Topology, node cluster.NodeInfo) (ranges []slots.Range, term uint64) {
	for _, shard := range t.Shards {
		if shard.Leader.ID != node.ID {
			continue
		}
		if last := len(ranges) - 1; last >= 0 && ranges[last].Last+1 == shard.Slots.First {
			ranges[last].Last = shard.Slots.Last
		} else {
			ranges = append(ranges, shard.Slots)
		}
		term = max(term, shard.Term)
	}
	return ranges, term
}

func clusterSlots(w *reply.Writer, t *cluster.Topology) {
	w.Array(len(t.Shards))
	for _, shard := range t.Shards {
		w.Array(3)
		w.Int(int64(shard.Slots.First))
		w.Int(int64(shard.Slots.Last))
		w.Array(4)
		w.BulkString(shard.Leader.Host)
		w.Int(int64(shard.Leader.Port))
		w.BulkString(string(shard.Leader.ID))
		w.Map(0)
	}
}

// clusterShards has one entry for each node, not each shard: rueidis keeps only the last for an address.
func clusterShards(w *reply.Writer, t *cluster.Topology) {
	start, count := w.Mark(), 0
	for _, node := range t.Nodes {
		ranges, _ := leadership(t, node)
		if len(ranges) == 0 {
			continue
		}
		count++
		w.Map(2)
		w.BulkString("slots")
		w.Array(2 * len(ranges))
		for _, r := range ranges {
			w.Int(int64(r.First))
			w.Int(int64(r.Last))
		}
		w.BulkString("nodes")
		w.Array(1)
		w.Map(7)
		textField(w, "id", string(node.ID))
		intField(w, "port", int64(node.Port))
		textField(w, "ip", node.Host)
		textField(w, "endpoint", node.Host)
		textField(w, "role", "master")
		intField(w, "replication-offset", 0) // clients compare it only among a range's nodes
		textField(w, "health", "online")
	}
	w.ArrayAt(start, count)
}

func clusterNodes(w *reply.Writer, t *cluster.Topology) {
	var text strings.Builder
	for _, node := range t.Nodes {
		flags := "master"
		if node.ID == t.Self.ID {
			flags = "myself,master"
		}
		ranges, term := leadership(t, node)
		fmt.Fprintf(&text, "%s %s@0 %s - 0 0 %d connected", node.ID, address(node), flags, term)
		for _, r := range ranges {
			text.WriteString(" " + r.String())
		}
		text.WriteByte('\n')
	}
	w.Text(text.String())
}

func (c *conn) clusterInfo(w *reply.Writer, _ [][]byte) error {
	t, state := c.server.node.Topology(), "ok"
	if t == nil {
		t, state = new(cluster.Topology), "fail"
	}
	var assigned, leaderless int
	var highestTerm uint64
	leaders := map[cluster.NodeInfo]bool{}
	for _, shard := range t.Shards {
		assigned, highestTerm, leaders[shard.Leader] = assigned+shard.Slots.Len(), max(highestTerm, shard.Term), true
		if !shard.HasLeader {
			leaderless += shard.Slots.Len()
		}
	}
	_, ownTerm := leadership(t, t.Self)
	var text figures
	text.add("cluster_state", state)
	text.count("cluster_slots_assigned", int64(assigned))
	text.count("cluster_slots_ok", int64(assigned-leaderless))
	text.count("cluster_slots_pfail", int64(leaderless))
	text.count("cluster_slots_fail", 0)
	text.count("cluster_known_nodes", int64(max(len(t.Nodes), 1)))
	text.count("cluster_size", int64(len(leaders)))
	text.count("cluster_current_epoch", int64(highestTerm))
	text.count("cluster_my_epoch", int64(ownTerm))
	w.Text(text.String())
	return nil
}
