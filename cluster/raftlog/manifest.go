package raftlog

import (
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const manifestName = "manifest"

type manifest struct {
	logID       uint64 // random, so that another log's files are not taken for ours
	first       uint64
	sealed      uint64 // everything up to here is synced; first-1 if there is nothing
	lastSegment uint64 // 0: none
	issued      uint64 // the highest segment number ever committed
}

// appendTo writes two copies. A write that stops partway spoils at most one, so
// two bad copies are damage.
func (m manifest) appendTo(b []byte) []byte {
	b = appendBlock(b, manifestMagic, blockFields{m.logID, m.first, m.sealed, m.lastSegment, m.issued})
	return append(b, b[len(b)-blockBytes:]...)
}

func readManifest(fs vfs.FS, path string) (manifest, error) {
	file, err := fs.Open(path)
	if err != nil {
		return manifest{}, readError(path, "open", err)
	}
	defer func() { _ = file.Close() }()
	var b [2 * blockBytes]byte
	if n, err := file.ReadAt(b[:], 0); n < len(b) {
		return manifest{}, readError(path, "contents", err)
	}
	f, err := parseBlock(b[:], manifestMagic)
	if errors.Is(err, errInvalid) {
		f, err = parseBlock(b[blockBytes:], manifestMagic)
	}
	m := manifest{logID: f[0], first: f[1], sealed: f[2], lastSegment: f[3], issued: f[4]}
	if err == nil && !m.coherent() {
		err = errInvalid
	}
	if err != nil {
		return manifest{}, readError(path, "contents", err)
	}
	return m, nil
}

func (m manifest) coherent() bool {
	return m.first > 0 && m.first-1 <= m.sealed && m.lastSegment <= m.issued && (m.lastSegment != 0 || m.sealed < m.first)
}

// manifestFile can be written while an earlier write is being synced.
type manifestFile struct {
	path string
	file vfs.File

	contentMu sync.Mutex
	buffer    []byte

	// The kernel reports a failed write-back only once, so syncs take turns
	// and remember it.
	syncMu  sync.Mutex
	syncErr error
}

func (f *manifestFile) write(m manifest) error {
	f.contentMu.Lock()
	defer f.contentMu.Unlock()
	f.buffer = m.appendTo(f.buffer[:0])
	_, err := f.file.WriteAt(f.buffer, 0)
	return writeError(f.path, err)
}

func (f *manifestFile) sync() error {
	f.syncMu.Lock()
	defer f.syncMu.Unlock()
	if f.syncErr == nil {
		f.syncErr = writeError(f.path, f.file.SyncData())
	}
	return f.syncErr
}

func (f *manifestFile) commit(m manifest) error {
	if err := f.write(m); err != nil {
		return err
	}
	return f.sync()
}

func (f *manifestFile) verify(fs vfs.FS, logID uint64) error {
	f.contentMu.Lock()
	defer f.contentMu.Unlock()
	m, err := readManifest(fs, f.path)
	if err == nil && m.logID != logID {
		return readError(f.path, "contents", errInvalid)
	}
	return err
}
