package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"braid/engine/dump"
)

// Report is the outcome of an import that ran to its end.
type Report struct {
	Verified    int64 // keys that are equal in the source and the cluster
	Different   Names // keys that are not
	Existing    *Names
	Unsupported Names
	Incomplete  Names // streams without their idempotence records, or the order of their released rows
	Remarks     []string
}

// Import copies the keys that the cluster lacks from a Redis, and then compares the two.
func (c Cluster) Import(ctx context.Context, options redis.Options) (*Report, error) {
	src, err := openSource(ctx, options)
	defer src.close()
	if err != nil {
		return nil, err
	}
	copied, err := newLedger()
	if err != nil {
		return nil, err
	}
	defer copied.close()
	report := new(Report)
	for _, database := range src[0].databases {
		report.Remarks = append(report.Remarks, fmt.Sprintf("The source's database %s has keys too, which were not read. To import them, end the URL with /%[1]s.", database))
	}
	if err := c.adoptSettings(ctx, src[0], report); err != nil {
		return nil, err
	}
	if err := c.copyKeys(ctx, src, copied, report); err != nil {
		return nil, err
	}
	return report, c.verify(ctx, src, copied, report)
}

// adoptSettings takes the source's stream settings, unless that would change how existing streams behave.
func (c Cluster) adoptSettings(ctx context.Context, s *server, report *Report) error {
	states, err := c.step(ctx, "STATE", newSession())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(states, func(s shardState) bool { return s.fenced }) {
		return errors.New("a restore into the cluster is running, or was interrupted: run braid restore again, or FLUSHALL to give it up")
	}
	ours, err := c.settings(ctx)
	if err != nil {
		return err
	}
	reply, err := s.do(ctx, getSettings...)
	if isRefusal(err, "ERR", "NOPERM") {
		report.Remarks = append(report.Remarks, "The source refuses CONFIG GET, so its stream-* settings were not copied.")
		return nil
	} else if err != nil {
		return err
	}
	theirs := settingsIn(reply)
	maps.DeleteFunc(theirs, func(name, setting string) bool { return ours[name] == setting })
	if checkEmpty(states) == nil {
		return c.configure(ctx, theirs)
	}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		report.Remarks = append(report.Remarks, fmt.Sprintf("The cluster has keys, so it keeps %s %s. The source has %q.", name, ours[name], theirs[name]))
	}
	return nil
}

func (c Cluster) copyKeys(ctx context.Context, src source, copied *ledger, report *Report) (err error) {
	var serial atomic.Uint64
	serial.Store(rand.Uint64())
	advance := c.Progress("Importing", -1)
	report.Existing, err = c.load(ctx, 0, func(ctx context.Context, l *loader) error {
		emit := func(p dump.Piece) error {
			advance(len(p.Name) + len(p.Body))
			return l.add(p)
		}
		return src.each(ctx, src.scan, func(k keyReader) error {
			key, err := k.describe()
			if key.Serial = serial.Add(1); err == nil {
				err = k.copy(key, &dump.Encoder{Emit: emit}, report)
			}
			if _, isUnsupported := errors.AsType[unsupported](err); isUnsupported || errors.Is(err, errChanged) {
				return nil // verification names those
			} else if err != nil {
				return err
			}
			return copied.add(k.name)
		})
	})
	return err
}

func (k keyReader) copy(key dump.Key, encoder *dump.Encoder, report *Report) error {
	encoder.Begin(key)
	h, err := k.read(key.Kind, encoder)
	if err == nil {
		err = k.readHidden(h, encoder)
	}
	if reason, isIncomplete := errors.AsType[incomplete](err); isIncomplete {
		report.Incomplete.add(k.name, "("+string(reason)+")")
	} else if err != nil {
		return err
	}
	return encoder.End()
}
