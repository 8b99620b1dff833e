package engine

import (
	"iter"
	"maps"
	"math"

	"braid/engine/store"
	"braid/engine/stream"
)

func (out *output) intField(name string, n int64) {
	out.BulkString(name)
	out.Int(n)
}

func (out *output) idField(name string, id stream.ID) {
	out.BulkString(name)
	writeID(out.Writer, id)
}

func (out *output) optionalField(name string, n int64, known bool) {
	if out.BulkString(name); known {
		out.Int(n)
	} else {
		out.Nil()
	}
}

func (out *output) nameField(name []byte) {
	out.BulkString("name")
	out.Bulk(name)
}

// pollsNow returns a copy of the stream's idle polls, for a description to own.
func (s *streamValue) pollsNow() polls {
	if s.cache == nil {
		return nil
	}
	return maps.Clone(s.cache.polls)
}

func xinfoStream(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	options := c.args[3:]
	if len(options) == 0 {
		c.describe(s, describeStream)
		return nil
	}
	if !is(options[0], "full") || len(options) != 1 && (len(options) != 3 || !is(options[1], "count")) {
		return c.badSubcommand("XINFO")
	}
	const defaultCount = 10
	full := fullDescription{count: defaultCount, polls: s.pollsNow()}
	if len(options) == 3 {
		switch count, err := intArg(options[2]); {
		case err != nil:
			return err
		case count == 0:
			full.count = math.MaxInt
		case count > 0:
			full.count = int(count)
		}
	}
	c.describe(s, full.stream)
	return nil
}

// streamFields starts the map that both forms of XINFO STREAM give, which has more fields to come.
func (out *output) streamFields(s *stream.Stream, more int) {
	out.Map(13 + more)
	out.intField("length", int64(s.Len()))
	out.intField("radix-tree-keys", int64(s.Nodes()))
	out.intField("radix-tree-nodes", int64(s.Chunks()))
	out.idField("last-generated-id", s.LastID)
	out.idField("max-deleted-entry-id", s.MaxDeletedID)
	out.intField("entries-added", s.EntriesAdded)
	out.idField("recorded-first-entry-id", s.FirstID())
	out.intField("idmp-duration", int64(s.Window().Seconds))
	out.intField("idmp-maxsize", int64(s.Window().Records))
	counts := s.ProducerCounts()
	out.intField("pids-tracked", counts.Producers)
	out.intField("iids-tracked", counts.Records)
	out.intField("iids-added", counts.Added)
	out.intField("iids-duplicates", counts.Duplicates)
}

func describeStream(s *stream.Stream, out *output) {
	out.streamFields(s, 3)
	out.intField("groups", int64(s.GroupCount()))
	entryField := func(name string, rank int) {
		if out.BulkString(name); s.Len() == 0 {
			out.Nil()
		} else if out.more() {
			writeEntry(out.Writer, 2, s.At(rank))
		}
	}
	entryField("first-entry", 0)
	entryField("last-entry", s.Len()-1)
}

func (out *output) positionFields(g *stream.Group) {
	out.idField("last-delivered-id", g.LastDelivered())
	out.optionalField("entries-read", g.EntriesRead(), g.EntriesRead() != stream.Unknown)
	lag, known := g.Lag()
	out.optionalField("lag", lag, known)
}

// fullDescription is XINFO STREAM FULL.
type fullDescription struct {
	count int // of entries, and of each list of pending rows
	polls polls
}

func (f fullDescription) stream(s *stream.Stream, out *output) {
	out.streamFields(s, 2)
	out.BulkString("entries")
	out.entries(s, 0, min(s.Len(), f.count), store.Ascending)
	out.BulkString("groups")
	out.Array(s.GroupCount())
	for name, g := range s.Groups() {
		if !out.more() {
			return
		}
		f.group(name, g, out)
	}
}

func (f fullDescription) group(name []byte, g *stream.Group, out *output) {
	counts := g.Counts()
	out.Map(8)
	out.nameField(name)
	out.positionFields(g)
	out.intField("pel-count", int64(counts.Pending))
	out.intField("nacked-count", int64(counts.Released))
	f.pending(g, g.Runs(stream.ID{}, stream.MaxID), counts.Pending, true, out)
	out.BulkString("consumers")
	out.Array(counts.Consumers)
	for consumer := range g.Consumers() {
		if !out.more() {
			return
		}
		out.Map(5)
		out.nameField(consumer.Name)
		out.intField("seen-time", f.polls.seenMs(g, consumer))
		out.intField("active-time", consumer.ActiveMs)
		out.intField("pel-count", int64(consumer.Pending))
		f.pending(g, g.RunsOf(consumer.Number, stream.ID{}, stream.MaxID), consumer.Pending, false, out)
	}
}

func (f fullDescription) pending(g *stream.Group, runs iter.Seq[stream.Run], total int, withHolder bool, out *output) {
	count := min(total, f.count)
	out.BulkString("pending")
	if out.Array(count); count == 0 {
		return
	}
	for run := range runs {
		name := holderName(g, run)
		for row := range run.Rows(stream.ID{}, stream.MaxID) {
			if withHolder {
				out.Array(4)
				writeID(out.Writer, row.ID)
				out.Bulk(name)
			} else {
				out.Array(3)
				writeID(out.Writer, row.ID)
			}
			out.Int(run.DeliveredMs())
			out.Int(row.Deliveries)
			if count--; count == 0 || !out.more() {
				return
			}
		}
	}
}

func xinfoGroups(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	c.describe(s, func(s *stream.Stream, out *output) {
		out.Array(s.GroupCount())
		for name, g := range s.Groups() {
			out.Map(6)
			out.nameField(name)
			out.intField("consumers", int64(g.Counts().Consumers))
			out.intField("pending", int64(g.Counts().Pending))
			if out.positionFields(g); !out.more() {
				return
			}
		}
	})
	return nil
}

func xinfoConsumers(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	g, err := c.subcommandGroup(s)
	if err != nil {
		return err
	}
	group, nowMs, polls := g.Number(), c.nowMs, s.pollsNow()
	c.describe(s, func(s *stream.Stream, out *output) {
		g := s.GroupByNumber(group)
		if out.Array(g.Counts().Consumers); !out.expect(g.Counts().Consumers * usualRowBytes) {
			return
		}
		for consumer := range g.Consumers() {
			inactiveMs := int64(stream.Never)
			if consumer.ActiveMs != stream.Never {
				inactiveMs = max(nowMs-consumer.ActiveMs, 0)
			}
			out.Map(4)
			out.nameField(consumer.Name)
			out.intField("pending", int64(consumer.Pending))
			out.intField("idle", max(nowMs-polls.seenMs(g, consumer), 0))
			if out.intField("inactive", inactiveMs); !out.more() {
				return
			}
		}
	})
	return nil
}
