package transfer

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"braid/engine/dump"
)

// Summary describes a backup that has been written or restored.
type Summary struct {
	Created time.Time
	Keys    int64
	Bytes   int64 // of the file
}

// Backup writes one consistent point of each shard to out. After an error, what it wrote is refused as cut short.
func (c Cluster) Backup(ctx context.Context, out io.Writer) (Summary, error) {
	summary := Summary{Created: time.Now().UTC().Truncate(time.Second)}
	settings, err := c.settings(ctx)
	if err != nil {
		return summary, err
	}
	file, err := newFileWriter(out, manifest{summary.Created, settings})
	if err != nil {
		return summary, err
	}
	advance := c.Progress("Backing up", -1)
	fetched := make(chan []byte, 2)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(fetched)
		return c.export(ctx, nil, func(pieces []byte) error { return send(ctx, fetched, pieces) })
	})
	tasks.Go(func() error {
		for pieces := range fetched {
			err := dump.EachPiece(pieces, func(p dump.Piece, _ []byte) error {
				summary.count(p)
				return nil
			})
			if err == nil {
				err = file.write(pieces)
			}
			if err != nil {
				return err
			}
			advance(len(pieces))
		}
		return nil
	})
	if err = tasks.Wait(); err == nil {
		err = file.write(nil)
	}
	summary.Bytes = file.written
	return summary, err
}

func (s *Summary) count(p dump.Piece) {
	if p.Ending == dump.EndOfKey {
		s.Keys++
	}
}

func send[T any](ctx context.Context, to chan<- T, item T) error {
	select {
	case to <- item:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
