package main

import (
	"os"
	"regexp"
	"strconv"
	"testing"
)

// advisedKiB sums the size and the resident part of the mappings that prefer huge pages.
func advisedKiB(t *testing.T) (size, resident int) {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range regexp.MustCompile(`(?ms)^Size: +(\d+).*?^Rss: +(\d+).*?^VmFlags:[^\n]*?( hg[^\n]*)?$`).FindAllSubmatch(smaps, -1) {
		if m[3] != nil {
			mapped, _ := strconv.Atoi(string(m[1]))
			touched, _ := strconv.Atoi(string(m[2]))
			size, resident = size+mapped, resident+touched
		}
	}
	return size, resident
}

func TestHugePagesAreAskedForWithoutUsingMemory(t *testing.T) {
	const askedKiB = 1 << 20
	preferHugePages(askedKiB << 10)
	if size, resident := advisedKiB(t); size < askedKiB || resident > askedKiB/4 {
		t.Errorf("%d KiB prefer huge pages, and %d KiB of them are resident", size, resident)
	}
}
