package rig

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Loopback is the one local address that every platform has.
const Loopback = "127.0.0.1"

// Patience bounds a wait for something that normally takes a second or two. It is long so that a
// busy machine fails no test.
const Patience = 60 * time.Second

const logTailLines = 60

// Rig is safe for concurrent use.
type Rig struct {
	// Dir holds the servers' data and logs. It is under TMPDIR.
	Dir string

	mu        sync.Mutex
	processes []*Process
	portLocks []*os.File
	names     map[string]int
}

// New makes an empty rig, which the caller must close.
func New() (*Rig, error) {
	dir, err := os.MkdirTemp("", "braid-rig-")
	if err != nil {
		return nil, err
	}
	return &Rig{Dir: dir, names: map[string]int{}}, nil
}

// ForTest makes a rig that closes with the test, and prints its logs if the test failed.
// With RIG_KEEP set, a failed test leaves its directory behind.
func ForTest(t testing.TB) *Rig {
	t.Helper()
	r, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.Logs())
			if os.Getenv("RIG_KEEP") != "" {
				r.KillAll()
				t.Logf("data and logs are kept in %s", r.Dir)
				return
			}
		}
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// KillAll kills every process that still runs, and keeps the files.
func (r *Rig) KillAll() {
	killTogether(r.started())
}

// Close kills every process, deletes the directory and frees the ports.
func (r *Rig) Close() error {
	r.KillAll()
	r.mu.Lock()
	defer r.mu.Unlock()
	err := os.RemoveAll(r.Dir)
	for _, lock := range r.portLocks {
		err = errors.Join(err, lock.Close())
	}
	r.portLocks = nil
	return err
}

// Logs returns the end of every log, for a failure report.
func (r *Rig) Logs() string {
	var report strings.Builder
	seen := map[string]bool{}
	for _, p := range r.started() {
		if !seen[p.LogPath] {
			seen[p.LogPath] = true
			fmt.Fprintf(&report, "\n--- log of %s ---\n%s", p.Name, logExcerpt(readLog(p.LogPath, 0)))
		}
	}
	return report.String()
}

// logExcerpt is the log's tail, or the head of its last panic, whose tail says little.
func logExcerpt(log string) string {
	crash := max(strings.LastIndex(log, "\npanic: "), strings.LastIndex(log, "\nfatal error: "))
	if crash >= 0 {
		lines := strings.SplitAfter(log[crash+1:], "\n")
		return strings.Join(lines[:min(len(lines), logTailLines)], "")
	}
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}

func (r *Rig) started() []*Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.processes)
}

// NextName returns prefix-1, then prefix-2, and so on.
func (r *Rig) NextName(prefix string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names[prefix]++
	return fmt.Sprintf("%s-%d", prefix, r.names[prefix])
}

// ErrExited marks the failure of a process that was expected to run. Eventually gives up on it at once.
var ErrExited = errors.New("process exited")

// Eventually polls until check returns nil, and otherwise returns its last error.
func Eventually(timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil || errors.Is(err, ErrExited) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", timeout, err)
		}
		time.Sleep(pause)
	}
}
