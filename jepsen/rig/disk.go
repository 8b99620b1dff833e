package rig

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// FreeDiskBytes is the room left on the file system that holds dir.
func FreeDiskBytes(dir string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the type differs between systems
}

// DiskBytes is the room taken by the files under dir, counting hard links once.
func DiskBytes(dir string) (int64, error) {
	var total int64
	seen := map[uint64]bool{}
	err := EachFile(dir, func(path string) error {
		var stat syscall.Stat_t
		err := syscall.Stat(path, &stat)
		if err == nil && !seen[stat.Ino] {
			seen[stat.Ino] = true
			total += stat.Blocks * 512
		}
		return err
	})
	return total, err
}

// EachFile visits the files under dir, and passes over any that a running server removes meanwhile.
func EachFile(dir string, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		return err
	})
}
