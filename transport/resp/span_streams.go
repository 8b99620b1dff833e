package resp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"braid/cluster"
	"braid/engine"
)

// streamRead is an XREAD or XREADGROUP whose streams are on several shards.
type streamRead struct {
	spread
	command   *engine.Command
	options   [][]byte // up to and with STREAMS
	keys, ids [][]byte
}

func (read streamRead) ofGroup() bool { return read.command.Flags&engine.Write != 0 }

func (c *conn) spanStreams(s spread, command *engine.Command, args [][]byte) error {
	count := len(c.keys)
	first := len(args) - 2*count
	args = cloneArgs(args) // which a wait would release
	read := streamRead{s, command, args[:first], args[first : first+count], args[first+count:]}
	timeout, blocks := c.blockTimeout(command, args)
	probe := read
	if blocks {
		probe.options = withoutBlock(read.options)
	}
	if read.ofGroup() {
		if err := c.checkStreams(probe); err != nil {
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
		runs[part] = c.waitingRun(shard, command, read.argsOf(part))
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
	if found && read.ofGroup() && !errors.Is(cause, cluster.ErrOutcomeUnknown) {
		c.fence = fence{}
		return c.mergeStreams(read, runs)
	}
	switch err := firstError(runs); {
	case cause != nil:
		return refusal(cause, place{})
	case err != nil && !read.ofGroup() && errorsDiffer(runs, err):
		return cmp.Or(c.checkStreams(probe), err)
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

// checkStreams returns the first error that a read would meet, without delivering anything.
func (c *conn) checkStreams(read streamRead) error {
	faults, err := c.probeStreams(read, len(read.keys))
	if len(faults) > 1 {
		// Redis reports the first bad stream, which ends the shortest list of streams that has a fault.
		sort.Search(len(read.keys), func(last int) bool {
			var found []error
			if err == nil {
				found, err = c.probeStreams(read, last+1)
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

// probeStreams returns each shard's complaint about its share of a read's first count streams.
//
// A group read checks all its streams before it reads any, and refuses the ID "$".
// With one such stream added at the end, it changes nothing and names a real fault if it has one.
// A plain read does the same with ">".
func (c *conn) probeStreams(read streamRead, count int) (faults []error, err error) {
	probeID := []byte(">")
	if read.ofGroup() {
		probeID = []byte("$")
	}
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
			if genuine[i] || !bytes.HasPrefix(h.line, fmt.Appendf(nil, "-ERR The %s ID", probeID)) {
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

func errorsDiffer(runs []*run, first error) bool {
	return slices.ContainsFunc(runs, func(r *run) bool {
		err := firstError([]*run{r})
		return err != nil && !errors.Is(err, first)
	})
}

func hasEntries(r *run) bool {
	if r.err != nil {
		return false
	}
	h := headerOf(r)
	return !h.isError() && h.n > 0
}
