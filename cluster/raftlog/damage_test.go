package raftlog

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

const (
	manifestPath = testDir + "/" + manifestName

	sampleDataBytes   = 20
	sampleRecordBytes = recordHeaderBytes + sampleDataBytes
	sampleUsedBytes   = blockBytes + 3*sampleRecordBytes // of each segment
)

var samplePaths = []string{"raft/000000000001.seg", "raft/000000000002.seg", "raft/000000000003.seg"}

// sample is a running log of three segments, each with three batches of one entry.
type sample struct {
	*Log
	fs        *vfs.MemFS
	run       []*raft.Log
	manifests [][]byte // by the number of entries stored
}

func newSample(t testing.TB) sample {
	s := sample{fs: vfs.NewMem(), run: entries(1, 9, 1, sampleDataBytes)}
	options := testOptions(s.fs)
	options.segmentBytes = sampleUsedBytes
	s.Log = open(t, options)
	s.manifests = append(s.manifests, readFiles(t, s.fs)[manifestPath])
	for _, entry := range s.run {
		must(t, s.StoreLog(entry))
		s.manifests = append(s.manifests, readFiles(t, s.fs)[manifestPath])
	}
	return s
}

// wantRefused also checks that the evidence is left alone.
func wantRefused(t *testing.T, found files, path string) {
	t.Helper()
	fs := found.mount(t)
	_, err := Open(testOptions(fs))
	wantDamage(t, err, path)
	if !maps.EqualFunc(readFiles(t, fs), found, bytes.Equal) {
		t.Fatal("Open changed a damaged log")
	}
}

func wantOpensWith(t *testing.T, found files, want []*raft.Log) {
	t.Helper()
	l, err := Open(testOptions(found.mount(t)))
	must(t, err)
	wantEntries(t, l, want)
	must(t, l.Close())
}

// The sample is never closed, so this holds after a kill, for the last entry too.
func TestEveryFlipOrTruncationOfASegmentIsDamage(t *testing.T) {
	intact := readFiles(t, newSample(t).fs)
	for _, path := range samplePaths {
		for offset := range sampleUsedBytes {
			flipped, truncated := intact.clone(), intact.clone()
			flipped[path][offset] ^= 1 << (offset % 8)
			wantRefused(t, flipped, path)
			truncated[path] = truncated[path][:offset]
			wantRefused(t, truncated, path)
		}
	}
}

func TestMisplacedFilesAreDamage(t *testing.T) {
	s := newSample(t)
	intact, foreign := readFiles(t, s.fs), readFiles(t, newSample(t).fs)
	first, middle, last := samplePaths[0], samplePaths[1], samplePaths[2]
	record := func(f files, path string, n int) []byte {
		return f[path][blockBytes+n*sampleRecordBytes:][:sampleRecordBytes]
	}
	for name, c := range map[string]struct {
		harm  func(files)
		named string
	}{
		"first segment missing":    {func(f files) { delete(f, first) }, first},
		"middle segment missing":   {func(f files) { delete(f, middle) }, middle},
		"last segment missing":     {func(f files) { delete(f, last) }, last},
		"only the manifest left":   {func(f files) { delete(f, first); delete(f, middle); delete(f, last) }, last},
		"segments swapped":         {func(f files) { f[first], f[middle] = f[middle], f[first] }, middle},
		"segment of another log":   {func(f files) { f[middle] = foreign[middle] }, middle},
		"record of another log":    {func(f files) { copy(record(f, last, 2), record(foreign, last, 2)) }, last},
		"record in the wrong spot": {func(f files) { copy(record(f, last, 2), record(f, last, 1)) }, last},
		"last write lost":          {func(f files) { clear(record(f, last, 2)) }, last},
		"manifest missing":         {func(f files) { delete(f, manifestPath) }, manifestPath},
		"manifest empty":           {func(f files) { f[manifestPath] = nil }, manifestPath},
		"manifest zeroed":          {func(f files) { clear(f[manifestPath]) }, manifestPath},
		"manifest out of date":     {func(f files) { f[manifestPath] = s.manifests[5] }, manifestPath},
		"manifest as first made":   {func(f files) { f[manifestPath] = s.manifests[0] }, manifestPath},
		"manifest of another log":  {func(f files) { f[manifestPath] = foreign[manifestPath] }, last},
	} {
		t.Run(name, func(t *testing.T) {
			found := intact.clone()
			c.harm(found)
			wantRefused(t, found, c.named)
		})
	}
}

func TestMissingLogIsDamageUnlessCreating(t *testing.T) {
	for _, fs := range []vfs.FS{vfs.NewMem(), files{}.mount(t)} {
		_, err := Open(Options{Dir: testDir, FS: fs})
		wantDamage(t, err, testDir)
	}
}

func TestManifestOutlivesAFlippedBit(t *testing.T) {
	s := newSample(t)
	for offset := range 2 * blockBytes {
		found := readFiles(t, s.fs)
		found[manifestPath][offset] ^= 1 << (offset % 8)
		wantOpensWith(t, found, s.run)
	}
}

func TestTornTailIsCut(t *testing.T) {
	s := newSample(t)
	unsealed, last := readFiles(t, s.fs), samplePaths[2]
	unsealed[manifestPath] = s.manifests[8]
	wantOpensWith(t, unsealed, s.run)
	for offset := sampleUsedBytes - sampleRecordBytes; offset < sampleUsedBytes; offset++ {
		garbled, truncated := unsealed.clone(), unsealed.clone()
		garbled[last][offset] ^= 0xff
		wantOpensWith(t, garbled, s.run[:8])
		truncated[last] = truncated[last][:offset]
		wantOpensWith(t, truncated, s.run[:8])
	}
}

func TestLaterBatchProvesDamageBeyondTheSeal(t *testing.T) {
	s := newSample(t)
	for offset := range sampleRecordBytes {
		found := readFiles(t, s.fs)
		found[manifestPath] = s.manifests[7]
		found[samplePaths[2]][blockBytes+sampleRecordBytes+offset] ^= 1
		wantRefused(t, found, samplePaths[2])
	}
}

func TestSealBecomesDurableUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		l := open(t, Options{Dir: testDir, FS: disk, Create: true})
		storeEach(t, l, entries(1, 1, 1, sampleDataBytes))
		time.Sleep(2 * sealSyncDelay)
		found := readFiles(t, cutPower(disk, nil, 0))
		found[l.ActivePath()][blockBytes] ^= 1
		wantRefused(t, found, l.ActivePath())
	})
}

func TestOnlySomeReadErrorsCondemnAFile(t *testing.T) {
	intact := readFiles(t, newSample(t).fs)
	for fault, condemns := range map[syscall.Errno]bool{syscall.EIO: true, syscall.EMFILE: false, syscall.EACCES: false} {
		for path := range intact {
			_, err := Open(testOptions(watched(intact.mount(t), func(op errorfs.Op) error {
				if op.Path == path && op.Kind == errorfs.OpFileReadAt {
					return fault
				}
				return nil
			})))
			if !errors.Is(err, fault) || errors.Is(err, ErrDamaged) != condemns {
				t.Errorf("%v reading %s: got %v", fault, path, err)
			}
		}
	}
}

func TestNewerFormatIsNotDamage(t *testing.T) {
	intact := readFiles(t, newSample(t).fs)
	for path := range intact {
		found := intact.clone()
		order.PutUint32(found[path][magicBytes:], formatVersion+1)
		appendChecksum(found[path][:blockBytes-crcBytes], 0)
		if _, err := Open(testOptions(found.mount(t))); !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestRunningLogNoticesDamage(t *testing.T) {
	for _, path := range append([]string{manifestPath}, samplePaths...) {
		s := newSample(t)
		must(t, s.Scrub(t.Context()))
		content, err := s.fs.UnsafeGetFileDataBuffer(path)
		must(t, err)
		content[blockBytes-1] ^= 1
		content[blockBytes+1] ^= 1
		wantDamage(t, s.Scrub(t.Context()), path)
		content[blockBytes-1] ^= 1
		if segment := slices.Index(samplePaths, path); segment >= 0 {
			wantDamage(t, s.Scrub(t.Context()), path)
			wantDamage(t, s.GetLog(uint64(1+3*segment), new(raft.Log)), path)
		}
		content[blockBytes+1] ^= 1
		must(t, s.Scrub(t.Context()))
		must(t, s.fs.Remove(path))
		wantDamage(t, s.Scrub(t.Context()), path)
	}
}

func TestScrubStopsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := newSample(t).Scrub(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

// FuzzOpen overwrites and truncates one file. With resign, the checksum of its
// block is made good, which reaches the checks behind it.
func FuzzOpen(f *testing.F) {
	s := newSample(f)
	intact, paths := readFiles(f, s.fs), append([]string{manifestPath}, samplePaths...)
	for file := range uint8(len(paths)) {
		for _, offset := range []uint16{0, 20, 28, 36, 44, blockBytes + 32, sampleUsedBytes} {
			f.Add(file, offset, []byte{0xff, 0xff, 0xff, 0x7f}, uint16(1000), false)
			f.Add(file, offset, []byte{0}, uint16(1000), true)
			f.Add(file, offset, []byte{12}, uint16(1000), true)
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, offset uint16, patch []byte, size uint16, resign bool) {
		found, path := intact.clone(), paths[int(file)%len(paths)]
		content := found[path]
		copy(content[int(offset)%len(content):], patch)
		if resign {
			appendChecksum(content[:blockBytes-crcBytes], 0)
		}
		found[path] = content[:min(len(content), int(size))]
		l, err := Open(testOptions(found.mount(t)))
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
			return
		}
		must(t, err)
		defer func() { must(t, l.Close()) }()
		got := readAll(t, l)
		if !resign && !same(got, s.run) || len(got) > 0 && !same(got, s.run[got[0].Index-1:][:len(got)]) {
			t.Fatalf("opened with %s, which differ from what was stored", describe(got))
		}
	})
}
