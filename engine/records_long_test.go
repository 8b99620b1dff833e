package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"braid/engine/store"
)

func TestLongEntriesAreStoredInPartsAndLeaveNone(t *testing.T) {
	const headBytes = 25 // about what a chunk adds to one value, so that some fill their parts exactly
	for _, removal := range []string{"XDEL s %d-0", "XTRIM s MINID %d-1"} {
		h := newHarness(t)
		stored := func() (total, longest int) {
			h.check(h.locked(func(k *keyspace) {
				must(k.store.Scan([]byte{0}, []byte{spaceTimers}, store.Ascending, func(_, value []byte) bool {
					total, longest = total+len(value), max(longest, len(value))
					return true
				}))
			}))
			return total, longest
		}
		sizes := []int{3*recordPartBytes + 5}
		for size := recordPartBytes - headBytes - 8; size < recordPartBytes-headBytes+8; size++ {
			sizes = append(sizes, size)
		}
		values := map[int][]byte{}
		for i, size := range sizes {
			values[i+1] = make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(values[i+1])
			h.run(append(words(fmt.Sprintf("XADD s %d-0 f", i+1)), values[i+1]), 0)
		}
		h.reopen()
		if _, longest := stored(); longest != recordPartBytes {
			t.Fatalf("the longest record has %d bytes", longest)
		}
		for id := 1; id <= len(sizes); id++ {
			w, _ := h.start(words(fmt.Sprintf("XRANGE s %d %d", id, id)), 0)
			if !bytes.Contains([]byte(h.finish(w)), values[id]) {
				t.Fatalf("a value of %d bytes does not read back", len(values[id]))
			}
			h.do(fmt.Sprintf(removal, id))
		}
		h.reopen()
		if total, _ := stored(); total > 4<<10 {
			t.Errorf("after %q, %d bytes are left", removal, total)
		}
	}
}
