package transfer

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

const maxListed, maxListedBytes = 100, 200

// Names counts some keys, and remembers the first few.
type Names struct {
	mu     sync.Mutex
	count  int64
	listed []string
}

func (n *Names) add(key, remark string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.count++; n.count <= maxListed {
		n.listed = append(n.listed, strings.TrimSpace(quote(key)+" "+remark))
	}
}

// quote makes a key safe for a terminal.
func quote(key string) string { return fmt.Sprintf("%.*q", maxListedBytes, key) }

// Count is the number of keys.
func (n *Names) Count() int64 { return n.count }

// String lists the keys on indented lines.
func (n *Names) String() string {
	lines := slices.Sorted(slices.Values(n.listed))
	if more := n.count - int64(len(lines)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return "  " + strings.Join(lines, "\n  ")
}
