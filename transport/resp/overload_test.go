package resp

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"braid/transport/resp/frame"
)

const testBudgetBytes = 16 << 20

// endless never closes a client, so a test under it passes only if nothing deadlocks.
func endless(s *Server) { s.patience = patience{time.Hour, time.Hour, time.Hour} }

// narrow keeps the kernel from hiding how much a client has not read.
func narrow(c *client) *client {
	_ = c.Conn.(*net.TCPConn).SetReadBuffer(64 << 10)
	return c
}

// watchPeak returns a function that tells the most that has been charged so far.
func watchPeak(t *testing.T, n *testNode) func() int64 {
	var peak atomic.Int64
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			peak.Store(max(peak.Load(), int64(n.budget.used())))
		}
	}()
	return peak.Load
}

// The node is new, since one that has stored much takes a snapshot, and memory for it, when it likes.
func TestAnIdleConnectionCostsLittle(t *testing.T) {
	const count, mostBytes = 400, 16 << 10
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // for the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc + stats.StackInuse)
	}
	n, value := startNodes(t, 1, 1, Config{})[0], strings.Repeat("v", 1000)
	dial(t, n.proxyAddr).play("set small $0 => +OK", value)
	before := inUse()
	for range count {
		c := dial(t, n.proxyAddr)
		c.play("echo $0 => $0\nget small => $1", strings.Repeat("x", 30_000), value)
		c.in = nil
	}
	awaitValue(t, "bytes charged", n.budget.used, 0)
	each := (inUse() - before) / count
	if t.Logf("%d bytes each", each); each > mostBytes {
		t.Fail()
	}
}

func TestOverload(t *testing.T) {
	base := startNodes(t, 1, 1, Config{})[0]
	value := strings.Repeat("v", 1000)
	dial(t, base.proxyAddr).play("set small $0 => +OK\nset large $1 => +OK", value, strings.Repeat("v", 200_000))

	t.Run("limits are refused at once", func(t *testing.T) {
		for opening, want := range map[string]string{
			"*1048577\r\n":                    "-ERR Protocol error: invalid multibulk length: a command is limited to 1048576 arguments",
			"*2\r\n$1\r\nx\r\n$67108864\r\n":  "-ERR Protocol error: invalid bulk length: a command is limited to 64 MiB",
			strings.Repeat("x", 70_000) + " ": "-ERR Protocol error: too big inline request",
		} {
			c := dial(t, base.proxyAddr)
			c.raw(encode("ping") + opening + strings.Repeat("x", 1<<20))
			c.expect("+PONG", want)
			c.expectClosed()
		}
		c := dial(t, base.proxyAddr)
		half := encode("set", "half", strings.Repeat("x", frame.MaxCommandBytes/2))
		c.raw(encode("multi") + half + half + encode("exec") + encode("exists", "half"))
		c.expect("+OK", "+QUEUED", "-"+string(errTransactionTooLarge), "-EXECABORT...", ":0")
	})

	t.Run("too many clients", func(t *testing.T) {
		n := base.another(t, Config{}, func(s *Server) { s.maxClients = 1 })
		dial(t, n.proxyAddr).play("ping => +PONG")
		dial(t, n.clusterAddr).play("ping => -ERR max number of clients reached")
	})

	t.Run("blocked reads with long keys are bounded", func(t *testing.T) {
		n, key := base.another(t, Config{BufferBytes: testBudgetBytes}), strings.Repeat("k", testBudgetBytes/16)
		reader, other := dial(t, n.proxyAddr), dial(t, n.proxyAddr)
		reader.raw(encode("xread", "block", "0", "streams", key, "0"))
		awaitValue(t, "blocked clients", n.stats.blocked.Load, 1)
		other.play("xread block 0 streams $0 0 => -"+string(errBlockedMemory)+"\nxadd $0 1-1 f v => 1-1", key)
		reader.expect("...")
		awaitValue(t, "bytes held by blocked reads", n.blocked.bytes.Load, 0)
	})

	t.Run("a pipeline is written whole before any reply is read", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: 4 * testBudgetBytes}, endless)
		for _, test := range []struct {
			command, want string
			count         int
		}{
			// Each has more input than the kernel holds. The first has more than the budget too.
			{encode("echo", value[:60]) + encode("select", "0") + encode("client", "setinfo", "lib-name", value), "", 100_000},
			{encode("echo", value) + encode("get", "small"), value, 12_000},
		} {
			c := narrow(dial(t, n.proxyAddr))
			for range test.count / 1000 {
				c.raw(strings.Repeat(test.command, 1000))
			}
			for range test.count {
				if test.want == "" {
					c.expect(value[:60], "+OK", "+OK")
				} else {
					c.expect(value, value)
				}
			}
		}
	})

	t.Run("reads that share a log entry with writes are bounded", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: testBudgetBytes}, endless)
		peak := watchPeak(t, n)
		for _, commands := range [][]string{{"incr n", "get large"}, {"getex large"}, {"multi", "incr n", "get large", "exec"}} {
			const count = 200
			c := dial(t, n.proxyAddr)
			c.send(slices.Repeat(commands, count)...)
			c.expect(slices.Repeat([]string{"..."}, count*len(commands))...)
			if peak() > testBudgetBytes {
				t.Fatalf("%v: %d bytes were charged", commands, peak())
			}
		}
	})

	t.Run("large commands take turns", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: testBudgetBytes}, endless)
		peak := watchPeak(t, n)
		// One has a large argument, whose size is known early, and the other grows bit by bit.
		commands := []string{encode("exists", strings.Repeat("k", 3<<20)), encode(strings.Fields("nosuch" + strings.Repeat(" "+value, 3000))...)}
		var senders sync.WaitGroup
		for i := range 24 {
			c := dial(t, n.proxyAddr)
			senders.Go(func() {
				_, _ = io.WriteString(c, commands[i%2])
				if got, err := c.tryReceive(); err != nil || got != ":0" && !strings.HasPrefix(got, "-ERR unknown") {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
		senders.Wait()
		if peak() > testBudgetBytes+1<<20 {
			t.Errorf("%d bytes were charged", peak())
		}
	})

	t.Run("half-sent large commands delay no small one", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: testBudgetBytes}, endless)
		var stalled []*client
		for range 20 {
			stalled = append(stalled, dial(t, n.proxyAddr))
			stalled[len(stalled)-1].raw("*2\r\n$4\r\necho\r\n$1000000\r\nx")
		}
		awaitValue(t, "scarcity", n.budget.scarce, true)
		dial(t, n.proxyAddr).play("get small => $0\necho $1 => $1", value, strings.Repeat("x", 100_000))
	})

	t.Run("clients that never read are closed, and others are served", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: testBudgetBytes}, func(s *Server) {
			s.patience = patience{100 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond}
		})
		peak, honest := watchPeak(t, n), dial(t, n.proxyAddr)
		const count, reads = 20, 1000
		var deaf []*client
		for range count {
			deaf = append(deaf, narrow(dial(t, n.proxyAddr)))
			deaf[len(deaf)-1].raw(strings.Repeat(encode("get", "large"), reads))
		}
		for n.stats.evicted.Load() < count {
			honest.play("get small => $0", value)
			time.Sleep(5 * time.Millisecond)
		}
		if peak() > testBudgetBytes {
			t.Errorf("%d bytes were charged", peak())
		}
		whole := fmt.Sprintf("$200000\r\n%s\r\n", strings.Repeat("v", 200_000))
		got, _ := io.ReadAll(deaf[0])
		if len(got) >= reads*len(whole) || !strings.HasPrefix(strings.Repeat(whole, len(got)/len(whole)+1), string(got)) {
			t.Errorf("the %d bytes received are not a proper prefix of the replies", len(got))
		}
	})

	t.Run("a client that only writes is closed", func(t *testing.T) {
		n := base.another(t, Config{BufferBytes: testBudgetBytes}, func(s *Server) {
			s.patience = patience{100 * time.Millisecond, 200 * time.Millisecond, time.Hour}
		})
		peak, c := watchPeak(t, n), narrow(dial(t, n.proxyAddr))
		for more, err := strings.Repeat(encode("echo", value), 100), error(nil); err == nil; {
			_, err = io.WriteString(c, more)
		}
		if evicted := n.stats.evicted.Load(); evicted != 1 || peak() > testBudgetBytes {
			t.Errorf("%d clients were closed, with %d bytes charged", evicted, peak())
		}
	})
}
