package store

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// freshBytes of the newest blob files stay in the kernel's page cache, for
// consumers that are a little behind. Older ones leave it unless they are read
// again: otherwise appends push out all else, and each needs cold pages.
const freshBytes = 128 << 20

type freshFiles struct {
	mu    sync.Mutex
	files []freshFile // oldest first
	bytes int64
}

type freshFile struct {
	name  string
	bytes int64
}

func (fresh *freshFiles) add(disk vfs.FS, file freshFile) {
	fresh.mu.Lock()
	defer fresh.mu.Unlock()
	fresh.files = append(fresh.files, file)
	for fresh.bytes += file.bytes; fresh.bytes > freshBytes; fresh.files = fresh.files[1:] {
		fresh.bytes -= fresh.files[0].bytes
		uncache(disk, fresh.files[0].name)
	}
}
