package resp

import (
	"context"
	"errors"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/slots"
)

// formingTime is how long a command waits for a new cluster to form.
const formingTime = 1800 * time.Millisecond

const (
	errCrossSlot replyError = "CROSSSLOT Keys in request don't hash to the same slot"
	// A proxy client has not chosen to use a cluster, so it is told what to do.
	errCrossSlotProxy = errCrossSlot + ". What must be atomic has to stay in one slot: give the keys one hash tag, as in {orders}:dead, " +
		"or use a pipeline without MULTI, or create the cluster with --shards 1"
	errNotFormed replyError = "CLUSTERDOWN The cluster has not formed yet"
)

// dispatch sends a command that is not being queued to where it is served.
func (c *conn) dispatch(command *engine.Command, args [][]byte) error {
	if command.Flags&engine.Connection != 0 {
		return c.handle(command, args)
	}
	if _, blocks := command.BlockTimeout(args); blocks {
		held, err := c.server.blocked.admit(args)
		if err != nil {
			return err
		}
		defer c.server.blocked.release(held)
	}
	for {
		if err := c.route(command, args); err == nil || !errors.Is(err, errRouteAgain) {
			return err
		}
	}
}

func (c *conn) route(command *engine.Command, args [][]byte) error {
	topology, err := c.topology()
	if err != nil {
		return err
	}
	if command.Flags&engine.WholeShard != 0 {
		return c.coverShards(topology, command, args)
	}
	if c.keys = command.Keys(c.keys[:0], args); len(c.keys) == 0 {
		return c.runAnywhere(topology, command, args)
	}
	slot, together := c.slotOf(topology, c.keys)
	if !together {
		return c.span(topology, command, args)
	}
	return c.runOn(topology.ShardOf(slot).ID, slot, command, args)
}

func (c *conn) runOn(shard cluster.ShardID, slot slots.Slot, command *engine.Command, args [][]byte) error {
	if timeout, blocks := c.blockTimeout(command, args); blocks {
		return c.block(command, args, shard, slot, timeout)
	}
	return c.submit(command, args, shard, slot)
}

// topology returns the map of the cluster that the batch goes by.
func (c *conn) topology() (*cluster.Topology, error) {
	b := c.openBatch()
	if b.topology == nil {
		b.topology = c.server.node.Topology()
	}
	if b.topology == nil && !c.fence.up() {
		ctx, cancel := context.WithTimeout(c.ctx, formingTime)
		defer cancel()
		b.topology, _ = c.server.node.AwaitTopology(ctx)
	}
	if b.topology == nil {
		c.raiseFence(everyShard, cluster.ErrUnavailable)
		return nil, errNotFormed
	}
	c.routedBy = b.topology
	return b.topology, nil
}

// slotOf returns the first key's slot, and whether all the keys may share an atomic step.
// Sharing a shard is not enough, since a shard may split.
func (c *conn) slotOf(topology *cluster.Topology, keys [][]byte) (slot slots.Slot, together bool) {
	if c.isProxy() && len(topology.Shards) == 1 {
		return 0, true
	}
	slot = slots.Of(keys[0])
	for _, key := range keys[1:] {
		if slots.Of(key) != slot {
			return slot, false
		}
	}
	return slot, true
}

func (c *conn) crossSlot() replyError {
	if c.isProxy() {
		return errCrossSlotProxy
	}
	return errCrossSlot
}

// covered returns the shards that a command without keys is about: on the
// cluster port those that this node is advertised for, since clients ask every node.
func (c *conn) covered(topology *cluster.Topology) []cluster.ShardInfo {
	if c.isProxy() {
		return topology.Shards
	}
	var led []cluster.ShardInfo
	for _, shard := range topology.Shards {
		if shard.Leader.ID == topology.Self.ID {
			led = append(led, shard)
		}
	}
	return led
}

// anyShard picks a shard for a command that any can answer.
func (c *conn) anyShard(topology *cluster.Topology) cluster.ShardInfo {
	if covered := c.covered(topology); len(covered) > 0 {
		return covered[0]
	}
	return topology.Shards[0]
}
