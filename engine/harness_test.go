package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/reply"
	"braid/slots"
)

// harness runs commands on an engine that owns every slot, each as one log entry.
type harness struct {
	t testing.TB
	*Engine
	options     Options
	nowMs       int64
	proto       reply.Proto
	checkpoints int
	// From the last run.
	signalled []string
	wait      Wait
}

const (
	roomyBytes = 64 << 20
	// tinyBytes makes the cache evict and write back all the time.
	tinyBytes = 4 << 10
)

func newHarness(t testing.TB) *harness { return newHarnessOn(t, vfs.NewMem(), roomyBytes) }

func newHarnessOn(t testing.TB, disk vfs.FS, budgetBytes int64) *harness {
	t.Helper()
	h := &harness{t: t, nowMs: 1_000_000, proto: reply.RESP2}
	h.options = Options{Dir: "state", FS: disk, Memory: NewMemory(budgetBytes, 1), Create: true}
	h.open()
	t.Cleanup(func() {
		_ = h.Close() // tests of failures leave it failed
		h.options.Memory.Close()
	})
	h.run(Own(slots.All), 0)
	return h
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) open() {
	h.t.Helper()
	e, err := Open(h.options)
	h.check(err)
	h.Engine = e
}

// reopen closes the engine and opens it again, with an empty cache.
func (h *harness) reopen() {
	h.t.Helper()
	h.check(h.Close())
	h.open()
}

// reinstall restores the engine from its own checkpoint.
func (h *harness) reinstall() {
	h.t.Helper()
	h.checkpoints++
	dir := fmt.Sprint("checkpoint", h.checkpoints)
	h.check(h.Checkpoint(dir))
	h.check(h.Restore(dir))
	h.check(h.options.FS.RemoveAll(dir))
}

func (h *harness) digest() uint64 {
	h.t.Helper()
	finish, err := h.Digest()
	h.check(err)
	sum, err := finish(context.Background())
	h.check(err)
	return sum
}

// advance moves the clock on and runs the timers that fall due.
func (h *harness) advance(ms int64) {
	h.t.Helper()
	for h.nowMs += ms; h.NextDueMs() != 0 && h.NextDueMs() <= h.nowMs; {
		h.run(Tick(), 0)
	}
}

// start runs args and leaves the reply unread.
func (h *harness) start(args [][]byte, mode Mode) (*reply.Writer, Outcome) {
	h.t.Helper()
	w := new(reply.Writer)
	w.Reset(h.proto)
	var outcome Outcome
	h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
		outcome = s.Run(args, w, mode)
		keys, _ := s.Signalled()
		h.signalled, h.wait = nil, s.Wait()
		for _, key := range keys {
			h.signalled = append(h.signalled, string(key))
		}
	}))
	w.End()
	return w, outcome
}

// finish reads the reply that start left.
func (h *harness) finish(w *reply.Writer) string {
	h.t.Helper()
	var encoded strings.Builder
	if !w.Discards() {
		h.check(w.Emit(0, 1, func(b []byte) error { _, err := encoded.Write(b); return err }))
	}
	return encoded.String()
}

// run returns the reply in RESP.
func (h *harness) run(args [][]byte, mode Mode) (string, Outcome) {
	h.t.Helper()
	w, outcome := h.start(args, mode)
	return h.finish(w), outcome
}

// do runs a line of text, and returns the reply as render has it, or the outcome.
func (h *harness) do(line string) string {
	h.t.Helper()
	return h.doArgs(words(line), 0)
}

func (h *harness) doArgs(args [][]byte, mode Mode) string {
	h.t.Helper()
	encoded, outcome := h.run(args, mode)
	if outcome != Answered {
		return [...]string{NeedsLog: "(needs log)", Blocked: "(blocked)", NotOwned: "(not owned)"}[outcome] + encoded
	}
	text, rest := render(encoded)
	if rest != "" {
		h.t.Fatalf("%q: more than one reply: %q", args, encoded)
	}
	return text
}

func (h *harness) want(line, want string) {
	h.t.Helper()
	if got := h.do(line); got != want {
		h.t.Errorf("%.200s\n got: %.500s\nwant: %.500s", line, got, want)
	}
}

// script checks lines of the form "command => reply".
func (h *harness) script(text string) {
	h.t.Helper()
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			command, want, _ := strings.Cut(line, " => ")
			h.want(command, want)
		}
	}
}

// words splits a line at spaces. A word in double quotes is a Go string literal.
func words(line string) (args [][]byte) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		word, rest, _ := strings.Cut(line, " ")
		if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
			word, _ = strconv.Unquote(quoted)
			rest = line[len(quoted):]
		}
		args, line = append(args, []byte(word)), rest
	}
	return args
}

// render shows the first reply in encoded: +OK, -ERR text, 7, "bulk", nil, nil-array, [a b], {k v}.
func render(encoded string) (text, rest string) {
	line, rest, _ := strings.Cut(encoded, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch {
	case line == "$-1" || line == "_":
		return "nil", rest
	case line == "*-1":
		return "nil-array", rest
	case line[0] == ':':
		return line[1:], rest
	case line[0] == '$' || line[0] == '=':
		return strconv.Quote(rest[:n]), rest[n+2:]
	case line[0] == '+' || line[0] == '-':
		return line, rest
	}
	brackets := "[]"
	if line[0] == '%' {
		brackets, n = "{}", 2*n
	}
	items := make([]string, n)
	for i := range items {
		items[i], rest = render(rest)
	}
	return brackets[:1] + strings.Join(items, " ") + brackets[1:], rest
}
