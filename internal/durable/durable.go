// Package durable holds what every owner of files needs to survive a power cut.
package durable

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDir makes the names in a directory durable.
func SyncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// SyncTree is SyncDir for path, if it is a directory, and for every directory below it.
// What is missing or unreadable is passed over: that is damage, which the owner of the files repairs.
func SyncTree(disk vfs.FS, path string) error {
	var names []string
	info, err := disk.Stat(path)
	if err == nil && info.IsDir() {
		names, err = disk.List(path)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
		return nil
	}
	if err != nil || !info.IsDir() {
		return err
	}
	for _, name := range names {
		if err := SyncTree(disk, disk.PathJoin(path, name)); err != nil {
			return err
		}
	}
	return SyncDir(disk, path)
}
