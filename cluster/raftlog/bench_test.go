package raftlog

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

const benchLogBytes = 64 << 20

func diskOptions(b *testing.B) Options {
	return Options{Dir: filepath.Join(b.TempDir(), testDir), FS: vfs.Default, Create: true}
}

// BenchmarkAppend compares a log that grows, and one that reuses its files, with
// the floor: a bare write and sync over blocks that exist.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{300, 30 << 10, 1 << 20} {
		data := randomBytes(seeded(0), size)
		b.Run(fmt.Sprintf("%d/growing", size), func(b *testing.B) { benchmarkAppend(b, data, false) })
		b.Run(fmt.Sprintf("%d/reusing", size), func(b *testing.B) { benchmarkAppend(b, data, true) })
		b.Run(fmt.Sprintf("%d/floor", size), func(b *testing.B) { benchmarkFloor(b, data) })
	}
}

func benchmarkAppend(b *testing.B, data []byte, reuse bool) {
	l := open(b, diskOptions(b))
	if reuse {
		storeEach(b, l, entries(1, benchLogBytes>>20, 1, 1<<20))
		must(b, l.DeleteRange(1, benchLogBytes>>20))
	}
	batch := []*raft.Log{{Data: data}}
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		batch[0].Index++
		must(b, l.StoreLogs(batch))
		if index := batch[0].Index; index%uint64(benchLogBytes/len(data)) == 0 {
			must(b, l.DeleteRange(1, index-1))
			if !reuse {
				must(b, l.ReleaseSpares())
			}
		}
	}
}

func benchmarkFloor(b *testing.B, data []byte) {
	file, err := vfs.Default.Create(filepath.Join(b.TempDir(), "floor"), writeCategory)
	must(b, err)
	defer func() { must(b, file.Close()) }()
	_, err = file.Write(make([]byte, defaultSegmentBytes+len(data)))
	must(b, err)
	must(b, file.Sync())
	b.SetBytes(int64(len(data)))
	for offset := 0; b.Loop(); offset = (offset + len(data)) % defaultSegmentBytes {
		_, err := file.WriteAt(data, int64(offset))
		must(b, err)
		must(b, file.SyncData())
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, size := range []int{300, 30 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			options, perBatch := diskOptions(b), 1<<20/size
			l := open(b, options)
			for i := range benchLogBytes >> 20 {
				must(b, l.StoreLogs(entries(uint64(1+i*perBatch), perBatch, 1, size)))
			}
			must(b, l.Close())
			b.SetBytes(benchLogBytes)
			b.ReportAllocs()
			for b.Loop() {
				must(b, open(b, options).Close())
			}
		})
	}
}
