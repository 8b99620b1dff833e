package faults

import (
	"io/fs"
	"path/filepath"
	"sync"
)

// space imitates a small disk.
type space struct {
	dataDir string

	mu            sync.Mutex
	limit         *Space
	capacityBytes int64
	usedBytes     int64
}

func (s *space) setLimit(limit *Space) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit != nil && (s.limit == nil || s.limit.ID != limit.ID) {
		s.usedBytes = s.measure()
		s.capacityBytes = s.usedBytes + limit.FreeBytes
	}
	s.limit = limit
}

func (s *space) take(growthBytes int64) (id int, granted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limit == nil || growthBytes <= 0 {
		return 0, true
	}
	if s.usedBytes+growthBytes > s.capacityBytes {
		s.usedBytes = s.measure() // files may have been removed
	}
	if s.usedBytes+growthBytes > s.capacityBytes {
		return s.limit.ID, false
	}
	s.usedBytes += growthBytes
	return 0, true
}

func (s *space) free() (freeBytes uint64, limited bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limit == nil {
		return 0, false
	}
	s.usedBytes = s.measure()
	return uint64(max(0, s.capacityBytes-s.usedBytes)), true
}

// measure counts a file once, however many names it has.
func (s *space) measure() (usedBytes int64) {
	seen := map[inode]bool{}
	walk(s.dataDir, func(_ string, info fs.FileInfo) {
		if !info.IsDir() && !seen[inodeOf(info)] {
			seen[inodeOf(info)] = true
			usedBytes += info.Size()
		}
	})
	return usedBytes
}

// walk visits everything under root, passing over what vanishes meanwhile.
func walk(root string, visit func(path string, info fs.FileInfo)) {
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return nil
	})
}
