package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/durable"
)

const (
	segmentSuffix = ".seg"
	spareSuffix   = ".spare"
	maxSpares     = 8

	writeCategory vfs.DiskWriteCategory = "raft-log"
)

// directory makes and disposes of segment files.
type directory struct {
	fs           vfs.FS
	path         string
	segmentBytes int64

	mu     sync.Mutex
	spares []spare
}

type spare struct {
	path      string
	fileBytes int64
}

func (d *directory) file(number uint64, suffix string) string {
	return d.fs.PathJoin(d.path, fmt.Sprintf("%012d%s", number, suffix))
}

func parseFileName(name, suffix string) (number uint64, ok bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil
}

// newSegment returns a durable segment with no entries.
func (d *directory) newSegment(h segmentHeader) (*segment, error) {
	s := &segment{segmentHeader: h, path: d.file(h.number, segmentSuffix), offsets: []int64{blockBytes}}
	old, reused := d.takeSpare()
	if reused {
		if err := d.fs.Rename(old.path, s.path); err != nil && !errors.Is(err, fs.ErrNotExist) { // a lost spare is no loss
			return nil, writeError(s.path, err)
		}
	}
	s.fileBytes.Store(max(old.fileBytes, blockBytes))
	var err error
	if s.file, err = d.fs.OpenReadWrite(s.path, writeCategory); err != nil {
		return nil, writeError(s.path, err)
	}
	if _, err = s.file.WriteAt(h.encode(), 0); err == nil {
		err = s.file.SyncData()
	}
	if err = writeError(s.path, err); err == nil {
		err = writeError(d.path, durable.SyncDir(d.fs, d.path))
	}
	if err != nil {
		_ = s.file.Close()
		return nil, err
	}
	return s, nil
}

func (d *directory) takeSpare() (spare, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.spares) == 0 {
		return spare{}, false
	}
	s := d.spares[len(d.spares)-1]
	d.spares = d.spares[:len(d.spares)-1]
	return s, true
}

// retire disposes of segments that the synced manifest no longer leads to.
func (d *directory) retire(segments []*segment) error {
	var errs []error
	for _, s := range segments {
		s.readers.Wait()
		errs = append(errs, s.file.Close())
		if !d.keep(s) {
			errs = append(errs, d.remove(s.path))
		}
	}
	return errors.Join(errs...)
}

// keep makes a spare of a segment of about the usual size, if there is room.
func (d *directory) keep(s *segment) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := spare{d.file(s.number, spareSuffix), s.fileBytes.Load()}
	if len(d.spares) == maxSpares || kept.fileBytes < d.segmentBytes/2 || kept.fileBytes > 2*d.segmentBytes ||
		d.fs.Rename(s.path, kept.path) != nil {
		return false
	}
	d.spares = append(d.spares, kept)
	return true
}

func (d *directory) releaseSpares() error {
	for {
		s, ok := d.takeSpare()
		if !ok {
			return nil
		}
		if err := d.remove(s.path); err != nil {
			return err
		}
	}
}

func (d *directory) remove(path string) error {
	if err := d.fs.RemoveAll(path); err != nil { // unlike Remove, content if it is already gone
		return fmt.Errorf("remove %s: %w", path, err)
	}
	return nil
}

func (d *directory) spareBytes() (total int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.spares {
		total += s.fileBytes
	}
	return total
}
