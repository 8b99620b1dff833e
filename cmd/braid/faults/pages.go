package faults

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

const (
	pageBytes   = 4096
	sectorBytes = 512
)

// A file's notes are a run of records: kind, a number, the length of the data, the data.
const (
	noteSize   byte = iota // the file's durable size
	notePage               // a page turns dirty; the data is its durable content, less trailing zeros
	noteFailed             // a sync failed: every dirty page is lost
	noteSynced             // a sync succeeded: every dirty page is durable

	noteHeaderBytes = 1 + 8 + 2
)

// pages tracks which parts of one file differ between the cache and the platter.
type pages struct {
	inode inode
	notes string // the path of the notes; notes+".pin" is a hard link that keeps the file within reach
	users int    // open handles; guarded by unsynced.mu

	mu           sync.Mutex
	durableBytes int64 // meaningful while changed is not empty
	changed      map[int64]changedPage
}

type changedPage struct {
	durable []byte
	lost    bool // marked clean by a failed sync, and never written
}

func (p *pages) pin() string { return p.notes + ".pin" }

// dirty notes what [start, end) holds, before it is overwritten.
func (p *pages) dirty(f vfs.File, sizeBytes, start, end int64) error {
	if start == end {
		return nil
	}
	var notes []byte
	if !p.hasDirty() {
		err := unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", f.Fd()), unix.AT_FDCWD, p.pin(), unix.AT_SYMLINK_FOLLOW)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // no name leads to this file any more
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		notes = appendNote(notes, noteSize, sizeBytes, nil)
	}
	content := make([]byte, pageBytes)
	for page := start / pageBytes; page*pageBytes < end; page++ {
		known, changed := p.changed[page]
		if changed && !known.lost {
			continue
		}
		if !changed && page*pageBytes < sizeBytes {
			n, err := f.ReadAt(content, page*pageBytes)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			known.durable = bytes.TrimRight(content[:n], "\x00")
		}
		notes = appendNote(notes, notePage, page, known.durable)
	}
	return p.record(notes)
}

func (p *pages) hasDirty() bool {
	for _, page := range p.changed {
		if !page.lost {
			return true
		}
	}
	return false
}

func (p *pages) syncFailed() error {
	if !p.hasDirty() {
		return nil
	}
	return p.record(appendNote(nil, noteFailed, 0, nil))
}

func (p *pages) synced() error {
	if !p.hasDirty() {
		return nil
	}
	if err := p.record(appendNote(nil, noteSynced, 0, nil)); err != nil || len(p.changed) > 0 {
		return err
	}
	return os.Remove(p.notes)
}

func (p *pages) record(notes []byte) error {
	if len(notes) == 0 {
		return nil
	}
	p.replay(notes)
	return appendTo(p.notes, notes)
}

func appendNote(notes []byte, kind byte, number int64, data []byte) []byte {
	notes = append(notes, kind)
	notes = binary.LittleEndian.AppendUint64(notes, uint64(number))
	notes = binary.LittleEndian.AppendUint16(notes, uint16(len(data)))
	return append(notes, data...)
}

// replay applies whole records, and returns how many bytes they took. A kill
// can leave part of one, whose write never began.
func (p *pages) replay(notes []byte) (wholeBytes int) {
	for rest := notes; len(rest) >= noteHeaderBytes; rest = notes[wholeBytes:] {
		number := int64(binary.LittleEndian.Uint64(rest[1:]))
		end := noteHeaderBytes + int(binary.LittleEndian.Uint16(rest[9:]))
		if end > len(rest) {
			break
		}
		switch rest[0] {
		case noteSize:
			p.durableBytes = number
		case notePage:
			p.changed[number] = changedPage{durable: rest[noteHeaderBytes:end]}
		case noteFailed:
			for index, page := range p.changed {
				p.changed[index] = changedPage{durable: page.durable, lost: true}
			}
		case noteSynced:
			maps.DeleteFunc(p.changed, func(_ int64, page changedPage) bool { return !page.lost })
		}
		wholeBytes += end
	}
	return wholeBytes
}

// forget drops the notes and lets go of the file.
func (p *pages) forget() error {
	clear(p.changed)
	return errors.Join(os.RemoveAll(p.notes), os.RemoveAll(p.pin()))
}

// cutPower puts back what the platter holds. With tear, each dirty sector and
// the new size may have reached it or not.
func (p *pages) cutPower(tear *rand.Rand) (lostBytes int64, err error) {
	if len(p.changed) == 0 {
		return 0, p.forget()
	}
	f, err := os.OpenFile(p.pin(), os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	cachedBytes, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	sizeBytes := cachedBytes
	if p.hasDirty() && p.durableBytes < cachedBytes {
		sizeBytes = p.durableBytes
		if tear != nil {
			sizeBytes += tear.Int64N(cachedBytes - sizeBytes + 1)
		}
	}
	lostBytes = cachedBytes - sizeBytes
	for _, index := range slices.Sorted(maps.Keys(p.changed)) {
		start, page := index*pageBytes, p.changed[index]
		if start >= sizeBytes {
			break
		}
		content := make([]byte, min(pageBytes, sizeBytes-start))
		if _, err := f.ReadAt(content, start); err != nil {
			return 0, err
		}
		lostBytes += page.revert(content, tear)
		if _, err := f.WriteAt(content, start); err != nil {
			return 0, err
		}
	}
	return lostBytes, errors.Join(f.Truncate(sizeBytes), p.forget())
}

func (c changedPage) revert(content []byte, tear *rand.Rand) (lostBytes int64) {
	durable := make([]byte, pageBytes)
	copy(durable, c.durable)
	for start := 0; start < len(content); start += sectorBytes {
		if tear != nil && !c.lost && tear.IntN(2) == 0 {
			continue
		}
		for i := start; i < min(start+sectorBytes, len(content)); i++ {
			if content[i] != durable[i] {
				content[i] = durable[i]
				lostBytes++
			}
		}
	}
	return lostBytes
}
