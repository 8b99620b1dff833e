package engine

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"braid/engine/reply"
	"braid/engine/stream"
)

// measure reports the CPU time of work, background threads included, for each of b.N operations.
func measure(b *testing.B, work func()) {
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime()
	work()
	b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
	b.StopTimer()
}

// appends generates XADDs of random values, 100 at a time to each of a few streams, or one at a time to any of many.
func appends(options string, streams, fields, valueBytes int) func(i int) [][]byte {
	args := words("XADD key " + options + " *" + strings.Repeat(" data value", fields))
	values := noise(1, 4<<20)
	for i, b := range values {
		values[i] = 'a' + b%26
	}
	return func(i int) [][]byte {
		number := i / 100 % streams
		if streams > 12 {
			number = rand.N(streams)
		}
		args[1] = strconv.AppendInt(append(args[1][:0], 's'), int64(number), 10)
		for j := range fields {
			args[len(args)-1-2*j] = values[(i*fields+j)*(valueBytes+1)%(len(values)-valueBytes):][:valueBytes]
		}
		return args
	}
}

func BenchmarkXADD(b *testing.B) {
	for _, load := range []struct {
		name, options               string
		streams, fields, valueBytes int
	}{
		{"plain", "", 12, 1, 256},
		{"approximate", "MAXLEN ~ 10000", 12, 1, 256},
		{"exact", "MAXLEN 10000", 12, 1, 256},
		{"idempotent", "IDMPAUTO producer", 12, 1, 256},
		{"16B", "", 12, 1, 16},
		{"4KiB", "", 12, 1, 4 << 10},
		{"50fields", "", 12, 50, 8},
		{"1000streams", "", 1000, 1, 256},
		{"30000streams", "", 30_000, 1, 256},
		{"100000streams", "", 100_000, 1, 256},
		{"300000streams", "", 300_000, 1, 256},
	} {
		b.Run(load.name, func(b *testing.B) {
			h, command := diskHarness(b), appends(load.options, load.streams, load.fields, load.valueBytes)
			measure(b, func() { b.ReportMetric(float64(h.pump(b.N, command)/time.Millisecond), "longest-ms") })
		})
	}
}

func BenchmarkXAPPEND(b *testing.B) {
	h, add, args := diskHarness(b), appends("", 12, 1, 256), words("XAPPEND key * ENTRY 1 data value")
	measure(b, func() {
		h.pump(b.N, func(i int) [][]byte {
			added := add(i)
			args[1], args[6] = added[1], added[4]
			return args
		})
	})
}

// numberedEntries fills a stream with entries 1-0 to n-0.
func (h *harness) numberedEntries(key string, n int) {
	h.pump(n, numbered("XADD "+key+" # data VALUE", func(i int) int { return i + 1 }))
}

// repeat applies n rounds of commands, ten rounds to a log entry.
func (h *harness) repeat(n int, proto reply.Proto, round func(i int, run func([][]byte))) {
	var w reply.Writer
	for i := 0; i < n; h.nowMs++ {
		h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
			for end := min(i+10, n); i < end; i++ {
				w.Reset(proto)
				round(i, func(args [][]byte) { s.Run(args, &w, 0) })
			}
		}))
	}
}

// BenchmarkGroups counts entries as operations.
func BenchmarkGroups(b *testing.B) {
	const entries, policy = 200_000, "REDELIVER 30000 BACKOFF 2 0 MAXDELIVERIES 5 DEADLETTER {s}:dead CONSUMERTTL 60000"
	for role, proto := range map[string]reply.Proto{"leader": reply.RESP2, "follower": reply.None} {
		for name, load := range map[string]struct {
			count  int
			policy string
		}{"read1-ack": {1, ""}, "read100-ack": {100, ""}, "read1-ack-policy": {1, policy}, "read100-ack-policy": {100, policy}} {
			count := load.count
			b.Run(name+"/"+role, func(b *testing.B) {
				h := diskHarness(b)
				h.numberedEntries("s", entries)
				h.want("XGROUP CREATE s g 0", "+OK")
				h.want("XPOLICY GROUP s g "+load.policy, "+OK")
				h.advance(0)
				read, rewind := words(fmt.Sprint("XREADGROUP GROUP g c COUNT ", count, " STREAMS s >")), words("XGROUP SETID s g 0")
				ack, ids := words("XACK s g"), make([][]byte, entries)
				for i := range ids {
					ids[i] = stream.ID{Ms: uint64(i + 1)}.Append(nil)
				}
				measure(b, func() {
					h.repeat(b.N/count, proto, func(i int, run func([][]byte)) {
						first := i * count % entries
						if first == 0 {
							run(rewind)
						}
						run(read)
						ack = append(ack[:3], ids[first:first+count]...)
						run(ack)
					})
				})
				h.want("XPENDING s g", "[0 nil nil nil-array]")
			})
		}
		b.Run("autoclaim100/"+role, func(b *testing.B) {
			h := diskHarness(b)
			h.numberedEntries("s", entries)
			h.want("XGROUP CREATE s g 0", "+OK")
			h.run(words("XREADGROUP GROUP g c STREAMS s >"), 0)
			claim := numbered("XAUTOCLAIM s g rescuer 0 #", func(i int) int { return i*100%entries + 1 })
			measure(b, func() { h.repeat(b.N/100, proto, func(i int, run func([][]byte)) { run(claim(i)) }) })
		})
	}
}

// BenchmarkXRANGE counts entries as operations.
func BenchmarkXRANGE(b *testing.B) {
	for name, entries := range map[string]int{"recent": 10_000, "disk": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			h := diskHarness(b)
			h.numberedEntries("s", entries)
			command := numbered("XRANGE s # + COUNT 1000", among(entries-1000))
			measure(b, func() {
				for i := range b.N / 1000 {
					w, _ := h.start(command(i), ReadOnly)
					h.check(w.Emit(0, 1, func([]byte) error { return nil }))
				}
			})
		})
	}
}
