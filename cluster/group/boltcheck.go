package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
)

// The layout of a bbolt file.
const (
	boltPageBytes    = 4096
	boltHeaderBytes  = 16 // page number, kind, element count, overflow pages
	boltElementBytes = 16
	boltBucketBytes  = 16 // root page, sequence; then the page itself if the root is 0

	boltBranch   = 0x01
	boltLeaf     = 0x02
	boltFreelist = 0x10

	metaRootAt     = 16
	metaFreelistAt = 32
	metaPagesAt    = 40
	metaSerialAt   = 48
	metaChecksumAt = 56
)

var native = binary.NativeEndian

// checkBolt verifies the structure of a bbolt file. bbolt itself would make an
// empty file anew, follow any pointer, and on finding its newest meta page
// corrupt fall back to the one before, which forgets a vote. A meta page fits
// in a sector, so a crash does not tear it.
func checkBolt(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return readError(path, err)
	}
	// An offset that is out of range panics, which contain reports.
	return contain(path, func() error {
		if err := checkBoltPages(slices.Clip(data)); err != nil {
			return damaged(path, err)
		}
		return nil
	})
}

func checkBoltPages(data []byte) error {
	if len(data) < 2*boltPageBytes {
		return errors.New("truncated")
	}
	var newest []byte
	for number := range uint64(2) {
		page := data[number*boltPageBytes:]
		meta, sum := page[boltHeaderBytes:], fnv.New64a()
		_, _ = sum.Write(meta[:metaChecksumAt])
		if native.Uint64(page) != number || native.Uint64(meta[metaChecksumAt:]) != sum.Sum64() {
			return fmt.Errorf("meta page %d is corrupt", number)
		}
		if newest == nil || native.Uint64(meta[metaSerialAt:]) > native.Uint64(newest[metaSerialAt:]) {
			newest = meta
		}
	}
	pages := native.Uint64(newest[metaPagesAt:])
	if pages > uint64(len(data)/boltPageBytes) {
		return errors.New("truncated")
	}
	w := boltWalk{data: data, claimed: make([]bool, pages)}
	w.claim(0)
	w.claim(1)
	w.tree(w.page(native.Uint64(newest[metaRootAt:])))
	w.freelist(w.page(native.Uint64(newest[metaFreelistAt:])))
	if w.broken || slices.Contains(w.claimed, false) {
		return errors.New("its pages do not form a tree")
	}
	return nil
}

// boltWalk checks that every page is where it says it is, and is used once.
type boltWalk struct {
	data    []byte
	claimed []bool
	broken  bool
}

func (w *boltWalk) claim(number uint64) {
	w.broken = w.broken || w.claimed[number]
	w.claimed[number] = true
}

func (w *boltWalk) page(number uint64) []byte {
	page := w.data[number*boltPageBytes:]
	w.broken = w.broken || native.Uint64(page) != number
	count := 1 + uint64(native.Uint32(page[12:]))
	for i := range count {
		w.claim(number + i)
	}
	return slices.Clip(page[:count*boltPageBytes])
}

func (w *boltWalk) tree(page []byte) {
	kind := native.Uint16(page[8:])
	w.broken = w.broken || kind != boltBranch && kind != boltLeaf
	for i := 0; i < int(native.Uint16(page[10:])) && !w.broken; i++ {
		element := page[boltHeaderBytes+i*boltElementBytes:]
		field := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		if kind == boltBranch {
			_ = element[field(0):][:field(1)] // the key
			w.tree(w.page(native.Uint64(element[8:])))
			continue
		}
		value := slices.Clip(element[field(1)+field(2):][:field(3)])
		switch isBucket := field(0)&1 != 0; {
		case !isBucket:
		case native.Uint64(value) == 0:
			w.tree(value[boltBucketBytes:])
		default:
			w.tree(w.page(native.Uint64(value)))
		}
	}
}

func (w *boltWalk) freelist(page []byte) {
	w.broken = w.broken || native.Uint16(page[8:]) != boltFreelist
	count, numbers := uint64(native.Uint16(page[10:])), page[boltHeaderBytes:]
	if count == 0xffff {
		count, numbers = native.Uint64(numbers), numbers[8:]
	}
	for i := range count {
		w.claim(native.Uint64(numbers[8*i:]))
	}
}
