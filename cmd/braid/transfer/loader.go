package transfer

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"braid/engine/dump"
	"braid/slots"
)

// laneCount is how many batches can be on their way at once.
const laneCount = 4

// loader sends pieces to a cluster. Those of one key share a lane, which sends one
// batch at a time. That keeps them in order, and lets a batch be sent again.
type loader struct {
	ctx      context.Context // ends at the first failure
	lanes    [laneCount]lane
	existing Names
}

type lane struct {
	mu      sync.Mutex
	open    []byte
	batches chan []byte
}

// load runs fill, and returns once the cluster has all that it added. session is 0 outside a restore.
// It names the keys that the cluster had already, and has kept.
func (c Cluster) load(ctx context.Context, session int64, fill func(context.Context, *loader) error) (existing *Names, err error) {
	tasks, ctx := errgroup.WithContext(ctx)
	l := &loader{ctx: ctx}
	for i := range l.lanes {
		batches := make(chan []byte, 1)
		l.lanes[i].batches = batches
		tasks.Go(func() error {
			for batch := range batches {
				reply, err := persist(ctx, c.Client, "BRAID", "LOAD", session, batch)
				if err != nil {
					return err
				}
				for key := range reply.items {
					l.existing.add(key.text(), "")
				}
			}
			return nil
		})
	}
	tasks.Go(func() error {
		err := fill(ctx, l)
		for i := range l.lanes {
			if err == nil {
				err = l.flush(&l.lanes[i])
			}
			close(l.lanes[i].batches)
		}
		return err
	})
	return &l.existing, tasks.Wait()
}

// add may be called by several goroutines, each with keys of its own.
func (l *loader) add(p dump.Piece) error {
	lane := &l.lanes[slots.Of(p.Name)%laneCount]
	lane.mu.Lock()
	defer lane.mu.Unlock()
	if lane.open = p.Append(lane.open); len(lane.open) < dump.PieceBytes {
		return nil
	}
	return l.flush(lane)
}

func (l *loader) flush(lane *lane) error {
	batch := lane.open
	if lane.open = nil; batch == nil {
		return nil
	}
	return send(l.ctx, lane.batches, batch)
}
