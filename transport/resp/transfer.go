package resp

import (
	"bytes"
	"slices"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/engine/dump"
	"braid/engine/reply"
	"braid/slots"
)

// These commands move keys in and out in the form of package dump. They cover the whole cluster from either port.

const (
	errRangesChanged replyError = "TRYAGAIN the shards' ranges have just changed"
	errNoExport      replyError = "ERR this connection has no export: send BRAID EXPORT first"

	// exportPatience is how long an export that nobody fetches may keep old data on disk.
	exportPatience = 5 * time.Minute
)

// export is the frozen data that a connection has yet to fetch, one source for each shard.
type export struct {
	sources []reply.Source
	idle    *time.Timer
}

func (c *conn) closeExport() {
	if x := c.export; x != nil {
		x.idle.Stop()
		for _, source := range x.sources {
			source.Close()
		}
		c.export = nil
	}
}

// shardStates reads the states that the runs' replies start with: first slot, last slot, and more.
func shardStates(runs []*run) (states [][]int, err error) {
	for _, r := range runs {
		if h := headerOf(r); h.isError() {
			return nil, h.asError()
		}
		head, _ := r.Replies.Head(0)
		var state []int
		for _, line := range bytes.Fields(head)[1:] {
			state = append(state, parseHeader(line).n)
		}
		states = append(states, state)
	}
	return states, nil
}

// checkCoverage goes by what the shards say of themselves, since a split may be newer than this node's topology.
func checkCoverage(states [][]int) error {
	next := 0
	for _, state := range states {
		if state[0] != next {
			return errRangesChanged
		}
		next = state[1] + 1
	}
	if next != slots.Count {
		return errRangesChanged
	}
	return nil
}

func (c *conn) openExport(w *reply.Writer, args [][]byte) error {
	c.closeExport()
	topology, err := c.topology()
	if err != nil {
		return err
	}
	keys, keysOn := args[2:], map[cluster.ShardID][][]byte{}
	for _, key := range keys {
		shard := topology.ShardOf(slots.Of(key)).ID
		keysOn[shard] = append(keysOn[shard], key)
	}
	err = c.scatter(func() {
		for _, shard := range topology.Shards {
			if len(keys) == 0 || len(keysOn[shard.ID]) > 0 {
				command, args := engine.Export(keysOn[shard.ID])
				c.addAnywhere(shard.ID, command, args)
			}
		}
	}, func(runs []*run) error {
		states, err := shardStates(runs)
		if err == nil && len(keys) == 0 {
			err = checkCoverage(states)
		}
		if err != nil {
			return err
		}
		c.export = &export{idle: time.AfterFunc(exportPatience, c.kill)}
		for _, r := range runs {
			_ = r.Replies.Walk(0, 1, func([]byte) error { return nil }, func(source reply.Source) error {
				c.export.sources = append(c.export.sources, source)
				return nil
			})
		}
		return nil
	})
	if err == nil {
		w.OK()
	}
	return err
}

// fetch takes the shards in turn, since a leader gives up on a node that leaves its data unread.
func (c *conn) fetch(w *reply.Writer, _ [][]byte) error {
	x := c.export
	if x == nil {
		return errNoExport
	}
	x.idle.Reset(exportPatience)
	var pieces reply.Writer
	for pieces.Reset(c.proto); pieces.Size() == 0; {
		if len(x.sources) == 0 {
			c.closeExport()
			w.Nil()
			return nil
		}
		source := x.sources[0]
		more, err := source.Next(&pieces)
		if err != nil {
			c.closeExport()
			return replyError("ERR the export broke off, as it does when a shard's replica stops or moves: " + err.Error())
		}
		if x.sources = slices.Delete(x.sources, 0, 1); more {
			x.sources = append(x.sources, source)
		} else {
			source.Close()
		}
	}
	pieces.End()
	encoded, _ := pieces.Head(0)
	w.Bulk(encoded)
	return nil
}

func (c *conn) load(w *reply.Writer, args [][]byte) error {
	topology, err := c.topology()
	if err != nil {
		return err
	}
	type routed struct {
		shard   cluster.ShardID
		encoded []byte
	}
	var pieces []routed
	firstOf := map[cluster.ShardID][][]byte{} // for each of a shard's pieces, the key that it starts, or nil
	err = dump.EachPiece(args[3], func(p dump.Piece, encoded []byte) error {
		shard := topology.ShardOf(slots.Of(p.Name)).ID
		if p.Number > 0 {
			p.Name = nil
		}
		pieces, firstOf[shard] = append(pieces, routed{shard, encoded}), append(firstOf[shard], p.Name)
		return nil
	})
	if err != nil {
		return replyError("ERR cannot load: " + err.Error())
	}
	var existing [][]byte
	err = c.scatter(func() {
		for _, piece := range pieces {
			command, args := engine.Load(args[2], piece.encoded)
			c.addAnywhere(piece.shard, command, args)
		}
	}, func(runs []*run) error {
		for _, r := range runs {
			for i, key := range firstOf[r.shard] {
				line, _ := r.Replies.Head(i)
				if h := parseHeader(line); h.isError() {
					return h.asError()
				} else if h.n == 0 && key != nil {
					existing = append(existing, key)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.Array(len(existing))
	for _, key := range existing {
		w.Bulk(key)
	}
	return nil
}

func (c *conn) restore(w *reply.Writer, args [][]byte) error {
	topology, err := c.topology()
	if err != nil {
		return err
	}
	var states [][]int
	command, step := engine.Restore(args[2], args[3])
	err = c.scatter(func() {
		for _, shard := range topology.Shards {
			c.addAnywhere(shard.ID, command, step)
		}
	}, func(runs []*run) (err error) {
		if states, err = shardStates(runs); err != nil {
			return err
		}
		return checkCoverage(states)
	})
	if err != nil {
		return err
	}
	w.Array(len(states))
	for _, state := range states {
		w.Array(len(state))
		for _, n := range state {
			w.Int(int64(n))
		}
	}
	return nil
}
