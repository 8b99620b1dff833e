package faults

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

type file struct {
	vfs.File
	hooks  *Hooks
	path   string
	pages  *pages
	offset atomic.Int64 // of the next Read or Write
	closed sync.Once
}

func (f *file) Read(p []byte) (int, error) {
	if err := f.hooks.before("read", f.path); err != nil {
		return 0, err
	}
	n, err := f.File.Read(p)
	f.offset.Add(int64(n))
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.hooks.before("read", f.path); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.write(f.offset.Load(), len(p), func() (int, error) { return f.File.Write(p) })
	f.offset.Add(int64(n))
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.write(offset, len(p), func() (int, error) { return f.File.WriteAt(p, offset) })
}

func (f *file) write(offset int64, length int, write func() (int, error)) (int, error) {
	if err := f.hooks.before("write", f.path); err != nil {
		return 0, err
	}
	f.pages.mu.Lock()
	defer f.pages.mu.Unlock()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	end := offset + int64(length)
	if err := f.hooks.claim("write", f.path, end-info.Size()); err != nil {
		return 0, err
	}
	must(f.pages.dirty(f.File, info.Size(), offset, end))
	return write()
}

// Preallocate does nothing, as it may, so that every byte is charged when it is written.
func (f *file) Preallocate(_, _ int64) error { return nil }

// SyncTo promises nothing, so it gives nothing.
func (f *file) SyncTo(int64) (fullSync bool, err error) { return false, nil }

func (f *file) Sync() error { return f.sync(f.File.Sync) }

func (f *file) SyncData() error { return f.sync(f.File.SyncData) }

func (f *file) sync(sync func() error) error {
	failure := f.hooks.before("sync", f.path)
	if errors.Is(failure, errLie) {
		return nil
	}
	f.pages.mu.Lock()
	defer f.pages.mu.Unlock()
	if failure != nil {
		must(f.pages.syncFailed())
		return failure
	}
	if err := sync(); err != nil {
		return err
	}
	must(f.pages.synced())
	return nil
}

func (f *file) Close() error {
	f.closed.Do(func() { f.hooks.unsynced.close(f.pages) })
	return f.File.Close()
}

type directory struct {
	vfs.File
	hooks *Hooks
	path  string
	inode inode
}

func (d *directory) SyncData() error { return d.Sync() }

func (d *directory) Sync() error {
	if err := d.hooks.before("syncdir", d.path); err != nil {
		return err
	}
	covered := d.hooks.unsynced.lastSerial()
	if err := d.File.Sync(); err != nil {
		return &fs.PathError{Op: "sync", Path: d.path, Err: err}
	}
	d.hooks.unsynced.settle(d.inode, covered)
	return nil
}
