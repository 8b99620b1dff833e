package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/durable"
)

// A restore builds its copy beside the store. Renaming the copy from staging to
// ready commits the restore; Open does the rest, after a crash too.
const (
	stagingSuffix = ".staging"
	readySuffix   = ".ready"
)

// Checkpoint makes a durable copy of everything flushed so far in the new directory dir, by hard links.
func (s *Store) Checkpoint(dir string) error {
	return s.use(func() error {
		if err := s.awaitWhole(); err != nil {
			return err
		}
		defer func() { <-s.whole }()
		return s.await(func() error { return s.db.Checkpoint(dir) })
	})
}

func (s *Store) awaitWhole() error {
	select {
	case s.whole <- struct{}{}:
		return nil
	case <-s.failed:
		return s.failure
	}
}

// CommitPart is Commit for changes that outgrow memory before they are whole. Until
// the next Commit, a crash goes back to the previous one, by way of a staged restore.
func (s *Store) CommitPart() error {
	if !s.partial {
		disk, staging := s.options.FS, s.options.Dir+stagingSuffix
		if err := s.awaitWhole(); err != nil {
			return err
		}
		s.partial = true
		if err := s.awaitTransit(); err != nil {
			return err
		}
		err := s.await(func() error { return errors.Join(s.db.Flush(), disk.RemoveAll(staging), s.db.Checkpoint(staging)) })
		if err == nil {
			err = renameDurably(disk, staging, s.options.Dir+readySuffix)
		}
		if err != nil {
			return s.fail(err)
		}
	}
	return s.commit()
}

// Partial reports whether a CommitPart awaits its Commit.
func (s *Store) Partial() bool { return s.partial }

// finishParts makes the whole change durable and calls the restore off.
func (s *Store) finishParts() error {
	disk, staging := s.options.FS, s.options.Dir+stagingSuffix
	if err := s.await(s.db.Flush); err != nil {
		return err
	}
	if err := renameDurably(disk, s.options.Dir+readySuffix, staging); err != nil {
		return err
	}
	s.partial = false
	<-s.whole
	return disk.RemoveAll(staging)
}

// Stage arranges that the next Open of o.Dir finds the content of checkpoint,
// which stays intact. A checkpoint that cannot be opened is refused.
func Stage(o Options, checkpoint string) error {
	disk, staging, ready := o.FS, o.Dir+stagingSuffix, o.Dir+readySuffix
	names, err := disk.List(checkpoint)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.RemoveAll(staging), disk.MkdirAll(staging, 0o755)); err != nil {
		return err
	}
	for _, name := range names {
		place := vfs.Copy
		if isDataFile(name) {
			place = vfs.LinkOrCopy
		}
		if err := place(disk, disk.PathJoin(checkpoint, name), disk.PathJoin(staging, name)); err != nil {
			return err
		}
	}
	if err := checkCheckpoint(o, staging); err != nil {
		return err
	}
	if err := durable.SyncDir(disk, staging); err != nil {
		return err
	}
	// A store that failed in the middle of a change has left one there.
	if err := disk.RemoveAll(ready); err != nil {
		return err
	}
	return renameDurably(disk, staging, ready)
}

// checkCheckpoint reports a checkpoint that cannot be opened.
func checkCheckpoint(o Options, dir string) error {
	o.Dir = dir
	exists, err := checkFormat(o)
	if err == nil && !exists {
		return fmt.Errorf("%w: %s holds no checkpoint", ErrDamaged, dir)
	}
	return err
}

const tableExtension, blobExtension = ".sst", ".blob"

// isDataFile reports whether name is a table or a blob file, which never change once written.
func isDataFile(name string) bool {
	return path.Ext(name) == tableExtension || path.Ext(name) == blobExtension
}

func finishRestore(disk vfs.FS, dir string) error {
	if err := errors.Join(disk.RemoveAll(dir+stagingSuffix), disk.RemoveAll(dir+scrubSuffix)); err != nil {
		return err
	}
	if _, err := disk.Stat(dir + readySuffix); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := disk.RemoveAll(dir); err != nil {
		return err
	}
	return renameDurably(disk, dir+readySuffix, dir)
}

func renameDurably(disk vfs.FS, from, to string) error {
	if err := disk.Rename(from, to); err != nil {
		return err
	}
	return durable.SyncDir(disk, disk.PathDir(to))
}
