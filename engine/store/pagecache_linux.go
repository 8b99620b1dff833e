package store

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// uncache lets the kernel reuse the pages of a synced file. It is only advice, so errors do not matter.
func uncache(disk vfs.FS, name string) {
	file, err := disk.Open(name)
	if err != nil {
		return
	}
	if fd := file.Fd(); fd != vfs.InvalidFd {
		_ = unix.Fadvise(int(fd), 0, 0, unix.FADV_DONTNEED)
	}
	_ = file.Close()
}
