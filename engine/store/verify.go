package store

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/wake"
)

const (
	scrubSuffix = ".scrub"
	// scrubRestFactor holds a scrub to a fifth of a core and of the disk.
	scrubRestFactor = 4
)

// Scrub verifies every file on the disk, past any cache of Pebble's, at a gentle pace. Damage fails the store.
func (s *Store) Scrub(ctx context.Context) (err error) {
	// Links keep the files from being compacted away meanwhile.
	disk, links := s.options.FS, s.options.FS.PathJoin(s.options.Dir+scrubSuffix, rand.Text())
	defer func() { err = errors.Join(err, disk.RemoveAll(links)) }()
	if err = s.Checkpoint(links); err == nil {
		err = verify(s.options, links, s.options.Dir, func(name string, took time.Duration) error {
			err := disk.Remove(disk.PathJoin(links, name))
			wake.Sleep(ctx, scrubRestFactor*took)
			return errors.Join(err, ctx.Err())
		})
	}
	if !isDamage(err) {
		return err
	}
	// A restore takes the links away, and with that the reason to scrub.
	return s.use(func() error { return s.fail(err) })
}

// VerifyCheckpoint checks that the checkpoint in dir is whole and that its checksums hold. It changes nothing there.
func VerifyCheckpoint(ctx context.Context, o Options, dir string) error {
	return verify(o, dir, dir, func(string, time.Duration) error { return ctx.Err() })
}

// verify checks the checkpoint in dir. Its errors name the files as those of origin.
func verify(o Options, dir, origin string, verified func(name string, took time.Duration) error) error {
	if err := checkCheckpoint(o, dir); err != nil {
		return err
	}
	names, err := o.FS.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !isDataFile(name) {
			continue
		}
		began := time.Now()
		if err := verifyFile(o.FS, o.FS.PathJoin(dir, name)); err != nil {
			return readFailure(o.FS.PathJoin(origin, name), err)
		}
		if err := verified(name, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

func verifyFile(disk vfs.FS, name string) error {
	f, err := disk.Open(name, vfs.SequentialReadsOption)
	if err != nil {
		return err
	}
	if path.Ext(name) == blobExtension {
		return verifyBlobFile(f)
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	defaults := new(pebble.Options)
	defaults.Levels[0].FilterPolicy = tableFilter
	defaults.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, defaults.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}
