package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/durable"
	"braid/internal/wake"
)

// strictFS is the disk as Pebble sees it.
type strictFS struct {
	vfs.FS
	store *Store
}

func (d strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// A marker names a new MANIFEST. Pebble syncs their directory once for both,
	// so a power cut could keep the marker alone.
	if strings.HasPrefix(d.PathBase(name), "marker.") {
		if err := durable.SyncDir(d, d.PathDir(name)); err != nil {
			return nil, err
		}
	}
	f, err := d.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	buffer := writeBuffers.Get().(*bufio.Writer)
	buffer.Reset(f)
	file := &strictFile{File: f, buffer: buffer, name: name, store: d.store, endTurn: func() {}, compacting: category == compactionCategory}
	if file.compacting && path.Ext(name) != blobExtension {
		file.endTurn = d.store.awaitCompactionTurn()
	}
	return file, nil
}

// compactionCategory is how Pebble labels what a compaction writes.
const compactionCategory = "pebble-compaction"

func (s *Store) awaitCompactionTurn() (end func()) {
	select {
	case s.options.CompactionTurns <- struct{}{}:
		return sync.OnceFunc(func() { <-s.options.CompactionTurns })
	case <-s.failed:
		return func() {}
	}
}

func (d strictFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if path.Ext(name) == blobExtension {
		// Pebble would turn the kernel's read-ahead off, but a replay reads a stream's chunks as they lie.
		options = nil
	}
	f, err := d.FS.Open(name, options...)
	if !isDataFile(name) {
		return f, err
	}
	data := &dataFile{File: f, name: name, store: d.store}
	if err == nil && path.Ext(name) == blobExtension {
		if data.blocks, err = readBlobIndex(f); err != nil {
			err = errors.Join(err, f.Close())
		}
	}
	if err != nil {
		return nil, data.report(err)
	}
	return data, nil
}

func (d strictFS) OpenDir(name string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return strictDir{dir, name, d.store}, nil
}

// strictDir never returns from a failed sync, at which Pebble may panic.
type strictDir struct {
	vfs.File
	name  string
	store *Store
}

func (d strictDir) Sync() error {
	if err := d.File.Sync(); err != nil {
		d.store.halt(fmt.Errorf("syncing %s: %w", d.name, err))
	}
	return nil
}

// dataFile is a table or a blob file that is open for reading.
type dataFile struct {
	vfs.File
	name   string
	store  *Store
	blocks blobBlocks
}

func (f *dataFile) ReadAt(b []byte, offset int64) (int, error) {
	// This ends a compaction, which would keep a damaged store open, and so hold up its replacement.
	if err := f.store.Err(); err != nil {
		return 0, f.report(err)
	}
	n, err := f.File.ReadAt(b, offset)
	if n == len(b) {
		err = f.blocks.check(b, uint64(offset))
	}
	if err != nil {
		return 0, f.report(err)
	}
	return n, nil
}

// report fails the store, and gives Pebble only the text, so that it cannot tell that this is damage.
func (f *dataFile) report(err error) error {
	return errors.New(f.store.fail(readFailure(f.name, err)).Error())
}

// readFailure counts an error as damage, unless the system gives another reason, such as too many open files.
func readFailure(name string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.EIO && errno != syscall.ENOENT {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrDamaged, name, err)
}

// strictFile never returns from a failed write. Pebble would retry, though the
// kernel may have dropped the pages, or would panic if it is a blob file.
type strictFile struct {
	vfs.File
	buffer *bufio.Writer
	name   string
	store  *Store
	bytes  int64
	// endTurn lets another compaction go on, once this file waits only for the disk.
	endTurn    func()
	compacting bool
	courtesy   wake.Courtesy
}

// Pebble writes a block at a time, and the kernel takes large writes at a much lower cost per byte.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

func (f *strictFile) check(err error) {
	if err != nil {
		f.endTurn()
		f.store.halt(fmt.Errorf("writing %s: %w", f.name, err))
	}
}

func (f *strictFile) flushThen(next func() error) error {
	f.endTurn()
	f.check(f.buffer.Flush())
	f.check(next())
	return nil
}

func (f *strictFile) Write(b []byte) (int, error) {
	if f.compacting { // clients may be waiting for a flush
		f.courtesy.GiveWay()
	}
	n, err := f.buffer.Write(b)
	f.check(err)
	f.bytes += int64(n)
	return n, nil
}

// SyncTo only starts writing back, so it leaves the buffer alone and never claims a full sync.
func (f *strictFile) SyncTo(length int64) (bool, error) {
	_, err := f.File.SyncTo(length)
	f.check(err)
	return false, nil
}

func (f *strictFile) Sync() error     { return f.flushThen(f.File.Sync) }
func (f *strictFile) SyncData() error { return f.flushThen(f.File.SyncData) }

func (f *strictFile) Close() error {
	if f.buffer == nil {
		return fs.ErrClosed
	}
	err := f.flushThen(f.File.Close)
	writeBuffers.Put(f.buffer)
	f.buffer = nil
	if path.Ext(f.name) == blobExtension {
		f.store.fresh.add(f.store.options.FS, freshFile{f.name, f.bytes})
	}
	return err
}

// unlockedFS lets Pebble read a directory without making a lock file there.
type unlockedFS struct{ vfs.FS }

func (unlockedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
