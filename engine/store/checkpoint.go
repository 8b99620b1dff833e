package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"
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
		return s.await(func() error { return s.db.Checkpoint(dir) })
	})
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
	if err := syncDir(disk, staging); err != nil {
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
	return syncDir(disk, disk.PathDir(to))
}

func syncDir(disk vfs.FS, dir string) error {
	f, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
