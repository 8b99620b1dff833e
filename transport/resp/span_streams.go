package resp

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
)

// streamRead is an XREAD or XREADGROUP whose streams are on several shards.
type streamRead struct {
	spread
	command   *engine.Command
	options   [][]byte // up to and with STREAMS
	keys, ids [][]byte
}

func (c *conn) spanStreams(s spread, command *engine.Command, args [][]byte) error {
	count := len(c.keys)
	first := len(args) - 2*count
	args = cloneArgs(args) // which a wait would release
	read := streamRead{s, command, args[:first], args[first : first+count], args[first+count:]}
	timeout, blocks := c.blockTimeout(command, args)
	if command.Flags&engine.Write != 0 {
		probe := read
		if blocks {
			probe.options = withoutBlock(read.options)
		}
		if err := c.checkGroups(probe); err != nil {
			return err
		}
	}
	if err := c.commit(); err != nil {
		return err
	}
	if cause := c.fence.cause(everyShard); cause != nil {
		return refusalBehind(cause, place{})
	}
	if err := c.reserveWaiting(len(s.shards)); err != nil {
		return err
	}
	runs := make([]*run, len(s.shards))
	for part, shard := range s.shards {
		runs[part] = c.waitingRun(shard, command, s.pick(s.pick(slices.Clone(read.options), read.keys, part), read.ids, part))
	}
	defer func() {
		for _, r := range runs {
			r.Reset(c.proto)
		}
	}()
	began := time.Now()
	cutShort := c.race(runs, timeout, blocks)
	if slices.ContainsFunc(runs, (*run).resharded) {
		if slices.ContainsFunc(runs, hasEntries) {
			runs = c.mendRead(&read, runs)
		} else if cutShort == nil && c.failure(runs) == nil {
			return c.resume(command, read.pinned(runs), began)
		}
	}
	c.chargeReplies(runs, c.openBatch().charge)

	// What a group read has delivered must reach the client, so it outranks
	// another part's error, which the next read will meet again.
	cause := c.failure(runs)
	found := slices.ContainsFunc(runs, hasEntries)
	if found && command.Flags&engine.Write != 0 && !errors.Is(cause, cluster.ErrOutcomeUnknown) {
		c.fence = fence{}
		return c.mergeStreams(read, runs)
	}
	switch err := firstError(runs); {
	case cause != nil:
		return refusal(cause, place{})
	case err != nil:
		return err
	case found:
		return c.mergeStreams(read, runs)
	}
	return c.replyNothing(cutShort)
}

func withoutBlock(options [][]byte) (kept [][]byte) {
	for len(options) > 0 {
		switch {
		case is(options[0], "block") && len(options) > 2:
			options = options[2:]
		case is(options[0], "group") && len(options) > 3: // whose names may be anything
			kept, options = append(kept, options[:3]...), options[3:]
		default:
			kept, options = append(kept, options[0]), options[1:]
		}
	}
	return kept
}

// checkGroups returns the error that a group read would meet, before any shard delivers.
func (c *conn) checkGroups(read streamRead) error {
	faults, err := c.probeGroups(read, len(read.keys))
	if len(faults) > 1 {
		// Redis reports the first bad stream, which ends the shortest list of streams that has a fault.
		sort.Search(len(read.keys), func(last int) bool {
			var found []error
			if err == nil {
				found, err = c.probeGroups(read, last+1)
			}
			if len(found) > 0 {
				faults = found
			}
			return len(found) > 0
		})
	}
	if len(faults) > 0 && err == nil {
		return faults[0]
	}
	return err
}

// probeGroups returns each shard's complaint about its share of a group read's first count streams.
//
// A group read checks all its streams before it reads any, and refuses the ID "$".
// With one such stream added at the end, it changes nothing and names a real fault if it has one.
func (c *conn) probeGroups(read streamRead, count int) (faults []error, err error) {
	probeID := []byte("$")
	var genuine []bool // the client used that ID itself
	err = c.scatter(func() {
		for part, shard := range read.shards {
			keys, ids := read.pick(nil, read.keys[:count], part), read.pick(nil, read.ids[:count], part)
			if len(keys) > 0 {
				genuine = append(genuine, slices.ContainsFunc(ids, func(id []byte) bool { return bytes.Equal(id, probeID) }))
				c.addAnywhere(shard, read.command, slices.Concat(read.options, keys, keys[:1], ids, [][]byte{probeID}))
			}
		}
		c.batch.flags &^= engine.Write
	}, func(runs []*run) error {
		for i, r := range runs {
			h := headerOf(r)
			if !h.isError() {
				return errBadReply
			}
			if genuine[i] || !bytes.HasPrefix(h.line, []byte("-ERR The $ ID")) {
				faults = append(faults, h.asError())
			}
		}
		return nil
	})
	return faults, err
}

// race runs the parts of a read side by side. Once each has had its first look
// and one has an answer, those that wait are called off.
func (c *conn) race(runs []*run, timeout time.Duration, blocks bool) (cutShort error) {
	type event struct{ looked, ended bool }
	events := make(chan event, 2*len(runs))
	w := c.newWait()
	ctx, callOff := context.WithCancel(w.ctx)
	defer callOff()
	for _, r := range runs {
		go func() {
			parked := false
			if blocks {
				r.err = c.server.node.Block(ctx, r.shard, &r.Request, r.reach, timeout, func() {
					parked = true
					events <- event{looked: true}
				})
			} else {
				r.do(ctx)
			}
			events <- event{looked: !parked, ended: true}
		}()
	}
	for looked, ended := 0, 0; ended < len(runs); {
		e := <-events
		if e.looked {
			looked++
		}
		if e.ended {
			ended++
		}
		if looked == len(runs) && ended > 0 {
			callOff()
		} else if looked == len(runs) {
			w.begin()
		}
	}
	return w.end(slices.ContainsFunc(runs, (*run).gotAnswer))
}

// firstError returns the first error among the runs' first replies.
func firstError(runs []*run) error {
	for _, r := range runs {
		if r.err != nil {
			continue
		}
		if h := headerOf(r); h.isError() {
			return h.asError()
		}
	}
	return nil
}

func hasEntries(r *run) bool {
	if r.err != nil {
		return false
	}
	h := headerOf(r)
	return !h.isError() && h.n > 0
}

// streamList is a part's reply, read as far as the name of its next stream.
type streamList struct {
	*replyReader
	left int
	key  []byte
}

func (l *streamList) advance(proto reply.Proto) {
	if l.left > 0 {
		if proto == reply.RESP2 {
			l.header() // of the pair
		}
		l.key = l.bulk()
	}
}

// mergeStreams lists the streams that have something in the order of the command's keys.
func (c *conn) mergeStreams(read streamRead, runs []*run) error {
	lists, total := make([]streamList, len(runs)), 0
	for part, r := range runs {
		if list := &lists[part]; hasEntries(r) {
			list.replyReader = readReply(r)
			defer list.close()
			list.left = list.header().n
			total += list.left
			list.advance(c.proto)
		}
	}
	err := c.writeWith(func(w *reply.Writer) {
		if c.proto == reply.RESP2 {
			w.Array(total)
		} else {
			w.Map(total)
		}
	})
	for i := 0; i < len(read.keys) && err == nil; i++ {
		list := &lists[read.partOf[i]]
		if list.left == 0 || !bytes.Equal(list.key, read.keys[i]) {
			continue
		}
		list.note(c.writeWith(func(w *reply.Writer) {
			if c.proto == reply.RESP2 {
				w.Array(2)
			}
			w.Bulk(list.key)
		}))
		err = list.copyValues(1, c.emit)
		list.left, total = list.left-1, total-1
		list.advance(c.proto)
	}
	if err == nil && total > 0 {
		return errBadReply
	}
	return err
}
