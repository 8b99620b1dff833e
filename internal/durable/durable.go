// Package durable holds what every owner of files needs to survive a power cut.
package durable

import (
	"errors"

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
func SyncTree(disk vfs.FS, path string) error {
	if info, err := disk.Stat(path); err != nil || !info.IsDir() {
		return err
	}
	names, err := disk.List(path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := SyncTree(disk, disk.PathJoin(path, name)); err != nil {
			return err
		}
	}
	return SyncDir(disk, path)
}
