package store

import (
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/minio/minlz"

	"braid/internal/processors"
)

// Compression takes up to a third of a flood's processor time, on every replica. Where that time
// is short, a flush leaves out the compression that gains least: it is also the slowest.
const (
	floodBytesPerSecond = 4 << 20
	busyShare           = 2.0 / 3
	// Data whose samples shrink to this share is quick to compress, and would waste much space.
	wellShrunkShare = 1.0 / 3

	sampleEveryBytes, sampleBytes, maxSamples = 1 << 20, 16 << 10, 8
)

// onlyBlobsCompressed is for level 0, whose tables are short-lived, unlike the blob files written with them.
var onlyBlobsCompressed = sstable.CompressionProfile{
	Name: "Blobs", ValueBlocks: sstable.MinLZCompression.ValueBlocks, MinReductionPercent: sstable.MinLZCompression.MinReductionPercent,
}

// flushCompression chooses whether a flush compresses its blob files.
type flushCompression struct {
	busy func() float64 // the share of the processors in use since the last call

	unsampledBytes int // the writer's

	mu       sync.Mutex
	samples  [][]byte // the latest
	bytes    int      // of long values, since the last choice
	chosenAt time.Time
	skips    bool
}

// note hears of each value that is bound for a blob file.
func (c *flushCompression) note(value []byte) {
	if c.unsampledBytes += len(value); c.unsampledBytes < sampleEveryBytes {
		return
	}
	sample := slices.Clone(value[:min(len(value), sampleBytes)])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.samples = append(c.samples[max(0, len(c.samples)+1-maxSamples):], sample)
	c.bytes, c.unsampledBytes = c.bytes+c.unsampledBytes, 0
}

func (c *flushCompression) profile() *sstable.CompressionProfile {
	c.mu.Lock()
	defer c.mu.Unlock()
	if elapsed := time.Since(c.chosenAt); elapsed >= processors.Window {
		c.skips = c.busy() > busyShare && float64(c.bytes) > floodBytesPerSecond*elapsed.Seconds() && !shrinkWell(c.samples)
		c.samples, c.bytes, c.chosenAt = nil, 0, time.Now()
	}
	if c.skips {
		return sstable.NoCompression
	}
	return &onlyBlobsCompressed
}

func shrinkWell(samples [][]byte) bool {
	var before, after int
	buffer := make([]byte, minlz.MaxEncodedLen(sampleBytes))
	for _, sample := range samples {
		shrunk, _ := minlz.Encode(buffer, sample, minlz.LevelFastest) // it refuses only megabytes
		before, after = before+len(sample), after+len(shrunk)
	}
	return float64(after) <= wellShrunkShare*float64(before)
}
