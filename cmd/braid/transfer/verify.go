package transfer

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"braid/engine/dump"
)

// clockSlack is how far apart the clocks of the source, the cluster and this process may be, for a key that is about to expire.
const clockSlack = 2 * time.Second

// verify reads the source again, and compares each key with what the cluster exports.
func (c Cluster) verify(ctx context.Context, src source, copied *ledger, report *Report) error {
	advance := c.Progress("Verifying", -1)
	return c.compare(ctx, report, func(ctx context.Context, expect func(expectation) error) error {
		err := src.each(ctx, src.scan, func(k keyReader) error {
			key, err := k.describe()
			if errors.Is(err, errChanged) {
				return nil // it has gone, which the next pass sees
			}
			theirs := newFingerprint(key, advance)
			if err == nil {
				_, err = k.read(key.Kind, theirs)
			}
			if reason, isUnsupported := errors.AsType[unsupported](err); isUnsupported {
				report.Unsupported.add(k.name, "("+string(reason)+")")
				return nil
			} else if err != nil && !errors.Is(err, errChanged) { // what was read of a changing key will not match
				return err
			}
			return expect(expectation{k.name, theirs})
		})
		if err != nil {
			return err
		}
		return src.each(ctx, copied.list, func(k keyReader) error {
			reply, err := k.do("TYPE", k.name)
			if _, remains := kinds[reply.text()]; err != nil || remains {
				return err
			}
			return expect(expectation{name: k.name})
		})
	})
}

// expectation is what the cluster should have under a name.
type expectation struct {
	name   string
	theirs *fingerprint // nil: nothing
}

// compare checks the expectations that list makes, as many at once as have gathered.
func (c Cluster) compare(ctx context.Context, report *Report, list func(context.Context, func(expectation) error) error) error {
	const maxBatchKeys = 2048
	tasks, ctx := errgroup.WithContext(ctx)
	expected := make(chan expectation, maxBatchKeys)
	tasks.Go(func() error {
		defer close(expected)
		return list(ctx, func(e expectation) error { return send(ctx, expected, e) })
	})
	tasks.Go(func() error {
		for first := range expected {
			batch := map[string]*fingerprint{first.name: first.theirs}
			for size := len(first.name); len(expected) > 0 && len(batch) < maxBatchKeys && size < dump.PieceBytes; {
				e := <-expected
				batch[e.name], size = e.theirs, size+len(e.name)
			}
			if err := c.compareBatch(ctx, batch, report); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

func (c Cluster) compareBatch(ctx context.Context, batch map[string]*fingerprint, report *Report) error {
	names, exported := make([]string, 0, len(batch)), map[string]*fingerprint{}
	for name := range batch {
		names = append(names, name)
	}
	err := c.export(ctx, names, func(pieces []byte) error {
		return dump.EachPiece(pieces, func(p dump.Piece, _ []byte) error {
			if p.Number == 0 {
				exported[string(p.Name)] = newFingerprint(dump.Key{Kind: p.Kind, DeadlineMs: p.DeadlineMs}, func(int) {})
			}
			return exported[string(p.Name)].addPiece(p)
		})
	})
	if err != nil {
		return err
	}
	soonMs := time.Now().Add(clockSlack).UnixMilli()
	isGoing := func(f *fingerprint) bool { return f == nil || f.key.DeadlineMs != 0 && f.key.DeadlineMs <= soonMs }
	for name, theirs := range batch {
		switch ours := exported[name]; {
		case theirs != nil && ours != nil && theirs.matches(ours):
			report.Verified++
		case isGoing(theirs) && isGoing(ours):
		case theirs == nil:
			report.Different.add(name, "(gone from the source)")
		case ours == nil:
			report.Different.add(name, "(missing from the cluster)")
		default:
			report.Different.add(name, "")
		}
	}
	return nil
}
