package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for huge pages under the heap's next bytes, which spares look-ups in
// the caches many TLB misses. Go never asks, and most kernels wait to be asked. The advice
// outlives the untouched slices that it is given for, and Go reuses their addresses first.
func preferHugePages(bytes int64) {
	// Go zeroes the whole of a slice that overlaps used memory, which the first may do.
	const pieceBytes = 8 << 20
	pieces := make([][]byte, bytes/pieceBytes)
	for i := range pieces {
		pieces[i] = make([]byte, pieceBytes)
		_ = unix.Madvise(pieces[i], unix.MADV_HUGEPAGE) // a kernel may have none
	}
	clear(pieces)
	runtime.GC()
}
