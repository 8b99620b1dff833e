package engine

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/reply"
)

// A node with the default budget gives these to its engines and to its heap.
const nodeEngineBytes, nodeHeapBytes = 256 << 20, 438 << 20

// diskHarness has a node's budget and real files.
func diskHarness(t testing.TB) *harness {
	t.Chdir(t.TempDir())
	limit := debug.SetMemoryLimit(nodeHeapBytes)
	t.Cleanup(func() { debug.SetMemoryLimit(limit) })
	return newHarnessOn(t, vfs.Default, nodeEngineBytes)
}

// cpuTime counts all threads, so it includes flushes, compactions and the collector.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// pump applies n commands in entries of 500, and returns the longest time that an entry took.
func (h *harness) pump(n int, command func(i int) [][]byte) (longest time.Duration) {
	var w reply.Writer
	for i := 0; i < n; h.nowMs++ {
		w.Reset(reply.RESP2)
		began := time.Now()
		h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
			for end := min(i+500, n); i < end; i++ {
				s.Run(command(i), &w, 0)
				w.End()
			}
		}))
		longest = max(longest, time.Since(began))
		if first, _ := w.Head(0); bytes.HasPrefix(first, []byte("-")) {
			h.t.Fatalf("%s", first)
		}
	}
	return longest
}

// numbered returns a generator of line's command, in which # is a number and @ is one of 12 lanes.
// The word VALUE is 256 random hex digits.
func numbered(line string, number func(i int) int) func(i int) [][]byte {
	template := words(line)
	args, buffers := make([][]byte, len(template)), make([][]byte, len(template))
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	noise = hex.AppendEncode(nil, noise)
	return func(i int) [][]byte {
		for j, word := range template {
			arg, hasNumber := bytes.CutSuffix(word, []byte("#"))
			lane := bytes.IndexByte(arg, '@')
			if string(arg) == "VALUE" {
				arg = noise[i*257%(len(noise)-256):][:256]
			} else if hasNumber || lane >= 0 {
				if arg = append(buffers[j][:0], arg...); lane >= 0 {
					arg[lane] = 'a' + byte(i/100%12)
				}
				if hasNumber {
					arg = strconv.AppendInt(arg, int64(number(i)), 10)
				}
				buffers[j] = arg
			}
			args[j] = arg
		}
		return args
	}
}

func inOrder(i int) int { return i }

func among(n int) func(int) int { return func(int) int { return rand.N(n) } }

func BenchmarkApply(b *testing.B) {
	transaction := func(first, second func(int) [][]byte) func(int) [][]byte {
		_, args := Transaction(nil, [][][]byte{first(0), second(0)})
		return func(i int) [][]byte {
			copy(args[4+copy(args[3:], first(i)):], second(i))
			return args
		}
	}
	for _, load := range []struct {
		name    string
		command func(i int) [][]byte
	}{
		{"set-new", numbered("SET {orders:@}:seen:# 0123456789abcdef NX EX 3600", inOrder)},
		{"set-new-long", numbered("SET {orders:@:6f1c2d3e-4b5a-4c6d-8e7f-901a2b3c4d5e}:seen:# 0123456789abcdef NX EX 3600", among(math.MaxInt))},
		{"set-again", numbered("SET heartbeat:# 0123456789abcdef EX 3600", among(10_000))},
		{"hset-large", numbered("HSET {orders:@}:snapshots customer:# VALUE", among(10_000))},
		{"hset-small", numbered("HSET user:# name 0123456789abcdef", among(10_000))},
		{"xadd", numbered("XADD orders:@ * data VALUE", inOrder)},
		{"multi", transaction(numbered("XADD orders:@ * data VALUE", inOrder), numbered("HSET {orders:@}:snapshots customer:# VALUE", among(10_000)))},
	} {
		b.Run(load.name, func(b *testing.B) {
			h := diskHarness(b)
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime()
			longest := h.pump(b.N, load.command)
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(float64(longest.Milliseconds()), "longest-ms")
			b.StopTimer()
		})
	}
}

func BenchmarkExpiry(b *testing.B) {
	h := diskHarness(b)
	h.pump(b.N, numbered("SET seen:# 0123456789abcdef NX EX 3600", inOrder))
	measure(b, func() { h.advance(3_700_000) })
}
