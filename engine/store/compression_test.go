package store

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/sstable"

	"braid/internal/processors"
)

// halfRandom shrinks to about a half.
func halfRandom(random *rand.ChaCha8) (value []byte) {
	for id := make([]byte, 16); len(value) < 32<<10; {
		_, _ = random.Read(id)
		value = append(hex.AppendEncode(value, id), `","status":"accepted","currency":"EUR","id":"`...)
	}
	return value
}

func TestOnlyAFloodOnBusyProcessorsGoesWithoutPoorCompression(t *testing.T) {
	poor, good := halfRandom(rand.NewChaCha8([32]byte{})), bytes.Repeat([]byte("accepted "), 4<<10)
	for name, c := range map[string]struct {
		busy  float64
		value []byte
		over  time.Duration
		skips bool
	}{
		"all three":         {0.9, poor, time.Second, true},
		"idle processors":   {0.5, poor, time.Second, false},
		"a trickle":         {0.9, poor, time.Hour, false},
		"data that shrinks": {0.9, good, time.Second, false},
	} {
		choice := flushCompression{busy: func() float64 { return c.busy }, chosenAt: time.Now().Add(-c.over)}
		for range 8000 {
			choice.note(c.value)
		}
		if len(choice.samples) > maxSamples {
			t.Errorf("%s: %d samples are kept", name, len(choice.samples))
		}
		if skips := choice.profile() == sstable.NoCompression; skips != c.skips {
			t.Errorf("%s: skips is %v", name, skips)
		}
		choice.chosenAt = time.Now().Add(-time.Second)
		if choice.profile() == sstable.NoCompression {
			t.Errorf("%s: compression does not resume in a lull", name)
		}
	}
}

func TestAFloodIsStoredWholeWithOrWithoutCompression(t *testing.T) {
	const values = 1000
	fill := func(busy float64) int64 {
		o := testOptions(t)
		o.MemtableBytes, o.Busy = 4*MaxMemtableBytes, func() float64 { return busy }
		s, random := mustOpen(t, o), rand.NewChaCha8([32]byte{})
		for i := range values {
			s.Set(fmt.Append(nil, i), halfRandom(random))
		}
		check(t, s.Commit())
		s.compression.chosenAt = time.Now().Add(-processors.Window)
		check(t, s.Flush())
		random = rand.NewChaCha8([32]byte{})
		for i := range values {
			want, whole := halfRandom(random), false
			_, err := s.Get(fmt.Append(nil, i), func(got []byte) { whole = bytes.Equal(got, want) })
			if check(t, err); !whole {
				t.Fatalf("value %d has changed", i)
			}
		}
		return s.DiskBytes()
	}
	if idle, busy := fill(0), fill(1); idle > busy*2/3 {
		t.Errorf("%d bytes on idle processors, and %d on busy ones", idle, busy)
	}
}
