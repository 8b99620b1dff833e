package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"braid/engine/dump"
)

var (
	errNotEmpty = errors.New("the cluster is not empty")
	errOpened   = errors.New("an earlier restore had loaded all its data when it was interrupted, and is now complete: the cluster is not empty, so this file was not loaded")
	errRival    = errors.New("another restore, or FLUSHALL, has ended this one")
)

// shardState is what a shard says of itself after each step of a restore.
type shardState struct {
	keys    int64
	session int64 // the last restore's
	fenced  bool  // that restore is unfinished
}

func (c Cluster) step(ctx context.Context, step string, session int64) (states []shardState, err error) {
	reply, err := persist(ctx, c.Client, "BRAID", "RESTORE", step, session)
	for shard := range reply.items {
		states = append(states, shardState{shard.at(2).int(), shard.at(3).int(), shard.at(4).int() != 0})
	}
	return states, err
}

func newSession() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// Restore loads a backup of sizeBytes, or -1 if that is unknown, into an empty cluster. Clients
// are refused until all of it has been loaded and checked, and a failure empties the cluster again.
func (c Cluster) Restore(ctx context.Context, in io.Reader, sizeBytes int64) (summary Summary, err error) {
	file, err := interruptibly(ctx, func() (*fileReader, error) { return newFileReader(in) })
	if err != nil {
		return summary, err
	}
	session := newSession()
	if err := c.checkRestorable(ctx, session); err != nil {
		return summary, err
	}
	before, err := c.settings(ctx)
	if err != nil {
		return summary, err
	}
	if summary, err = c.loadFile(ctx, session, file, sizeBytes); err != nil {
		return summary, c.abort(context.WithoutCancel(ctx), session, before, err)
	}
	states, err := c.step(context.WithoutCancel(ctx), "COMMIT", session)
	if err != nil {
		return summary, fmt.Errorf("all data is loaded, but some shards may still refuse clients; run braid restore again to finish: %w", err)
	}
	if slices.ContainsFunc(states, func(s shardState) bool { return s.session != session }) {
		return summary, errRival
	}
	return summary, nil
}

func (c Cluster) checkRestorable(ctx context.Context, session int64) error {
	states, err := c.step(ctx, "STATE", session)
	if err != nil {
		return err
	}
	for _, s := range states {
		// One shard that has committed shows that all have their data.
		if s.fenced && slices.ContainsFunc(states, func(other shardState) bool { return other.session == s.session && !other.fenced }) {
			if _, err := c.step(ctx, "COMMIT", s.session); err != nil {
				return err
			}
			return errOpened
		}
	}
	return checkEmpty(states)
}

// checkEmpty does not count what an unfinished restore has left.
func checkEmpty(states []shardState) error {
	var keys int64
	for _, s := range states {
		if !s.fenced {
			keys += s.keys
		}
	}
	if keys > 0 {
		return fmt.Errorf("%w (keys: %d): restore into a new cluster, or delete them all with FLUSHALL", errNotEmpty, keys)
	}
	return nil
}

func (c Cluster) loadFile(ctx context.Context, session int64, file *fileReader, sizeBytes int64) (summary Summary, err error) {
	summary.Created = file.Created
	states, err := c.step(ctx, "BEGIN", session)
	if err == nil {
		err = checkEmpty(states) // a client may have come first
	}
	if err == nil {
		err = c.configure(ctx, file.Settings)
	}
	if err != nil {
		return summary, err
	}
	advance := c.Progress("Restoring", sizeBytes)
	_, err = c.load(ctx, session, func(ctx context.Context, l *loader) error {
		for {
			pieces, err := interruptibly(ctx, file.next)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			advance(int(file.offset - summary.Bytes))
			if summary.Bytes = file.offset; err != nil {
				return nil
			}
			err = dump.EachPiece(pieces, func(p dump.Piece, _ []byte) error {
				summary.count(p)
				p.Serial = uint64(session)
				return l.add(p)
			})
			if err != nil {
				return err
			}
		}
	})
	return summary, err
}

// abort undoes a restore that failed with cause.
func (c Cluster) abort(ctx context.Context, session int64, before settings, cause error) error {
	states, err := c.step(ctx, "STATE", session)
	if err == nil && !slices.ContainsFunc(states, func(s shardState) bool { return s.session == session }) {
		return cause // the cluster is someone else's by now
	}
	if err == nil {
		err = c.configure(ctx, before)
	}
	if err == nil {
		_, err = c.step(ctx, "ABORT", session)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe restore could not be undone (%w), so the cluster refuses clients: run braid restore again, or FLUSHALL to give it up", cause, err)
	}
	return fmt.Errorf("%w\nNothing was restored", cause)
}

// interruptibly abandons read when ctx ends, since nothing can wake a read from a silent pipe.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	type result struct {
		item T
		err  error
	}
	done := make(chan result, 1)
	go func() {
		item, err := read()
		done <- result{item, err}
	}()
	select {
	case r := <-done:
		return r.item, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
