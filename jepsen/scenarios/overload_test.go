//go:build heavy

package scenarios

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// These tests take both cores, so they run one at a time. They measure the release binary.
var released = chaos.Options{Shards: 1, Release: true}

// A huge XRANGE took Redis minutes (redis/redis#5089), and starved etcd watchers lost events (etcd-io/etcd#17529).
func TestReadersThatStallCostLittleAndSeeNoGap(t *testing.T) {
	const long, readersPerPort = "{orders}:long", 500
	s := busy(t, released)
	entries := s.fill(long, 128*mib)
	leader, follower, _ := s.roles()
	addrs := []string{leader.Addr(), follower.ProxyAddr()}
	stop := s.watchBystanders(addrs...)

	var stalled []*rig.Conn
	for i := range 2 * readersPerPort {
		conn := s.dial(addrs[i%2])
		s.must(conn.Send("XRANGE", long, "-", "+"))
		stalled = append(stalled, conn)
	}
	time.Sleep(severalElections)
	whole, err := readBulkEntries(s.sent(leader.Addr(), "XRANGE", long, "-", "+"), entries)
	if err != nil || !whole {
		t.Errorf("a reader that keeps up did not get the whole stream: %v", err)
	}
	// Their replies have begun, so what is trimmed and flushed now must not leave a hole in them.
	s.do("XTRIM %s MAXLEN 0", long)
	s.must(leader.Snapshot())
	resumed := []*rig.Conn{stalled[0], stalled[1], stalled[2], stalled[3]}
	for _, conn := range stalled[len(resumed):] {
		s.must(conn.Close())
	}
	for _, conn := range resumed {
		whole, err := readBulkEntries(conn, entries)
		s.must(err)
		t.Logf("a reader of %v that resumed got everything: %t", conn.RemoteAddr(), whole)
	}
	stop()
	s.mustHaveKeptToTheBudget()
	s.finish()
}

// sent returns a new connection on which a command awaits its reply.
func (s *scenario) sent(addr string, args ...string) *rig.Conn {
	s.t.Helper()
	conn := s.dial(addr)
	s.must(conn.Send(args...))
	return conn
}

// readBulkEntries reads a range over what fill wrote. It may end early, but only by a close.
func readBulkEntries(conn *rig.Conn, count int) (whole bool, err error) {
	if err := conn.SetReadDeadline(time.Now().Add(rig.Patience)); err != nil {
		return false, err
	}
	in := bufio.NewReader(conn.Conn)
	header, err := in.ReadString('\n')
	if err == nil && header != fmt.Sprintf("*%d\r\n", count) {
		return false, fmt.Errorf("the reply for %d entries begins %q", count, header)
	}
	for i := 1; i <= count && err == nil; i++ {
		var entry rig.Reply
		if entry, err = rig.ReadReply(in); err == nil &&
			(len(entry.Items) != 2 || entry.Items[0].Text != fmt.Sprint(i, "-0") || len(entry.Items[1].Field("bulk").Text) != bulkEntryBytes) {
			return false, fmt.Errorf("entry %d of the reply is %.60s", i, entry)
		}
	}
	if isClosed(err) {
		return false, nil
	}
	return err == nil, err
}

func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

func TestTenThousandConnectionsFitTheBudget(t *testing.T) {
	notInSample(t)
	const news = "{orders}:news"
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		t.Fatal(err)
	}
	for _, port := range []string{"cluster", "proxy"} {
		t.Run(port, func(t *testing.T) {
			s := idle(t, released)
			leader, follower, _ := s.roles()
			addr := map[string]string{"cluster": leader.Addr(), "proxy": follower.ProxyAddr()}[port]
			limit := 10_000
			if port == "proxy" { // whose clients need two descriptors each
				limit = int(min(10_000, files.Cur/8*7/2))
				t.Logf("with %d descriptors, the limit is %d clients", files.Cur, limit)
			}
			stop := s.watchBystanders(addr)
			publisher := s.dial(addr)

			var readers []*rig.Conn
			for len(readers)+2 < limit {
				conn := s.dial(addr)
				_, err := conn.Call("PING")
				s.must(err)
				s.must(conn.Send("XREAD", "BLOCK", "0", "STREAMS", news, "0"))
				readers = append(readers, conn)
			}
			if reply, err := s.dial(addr).Receive(); err != nil || !strings.Contains(reply.Text, "max number of clients") {
				t.Errorf("one client too many got %v, %v", reply, err)
			}
			s.eventually(func() error {
				info, err := publisher.Call("INFO", "clients")
				return errors.Join(err, unless(strings.Contains(info.Text, fmt.Sprint("blocked_clients:", len(readers))), "%s", info.Text))
			})
			id, err := publisher.Call("XADD", news, "*", "bulk", noise(100<<10))
			s.must(err)
			// Their replies come to a gigabyte.
			results := make(chan error, len(readers))
			for _, conn := range readers {
				go func() {
					reply, err := conn.Receive()
					if ids := deliveredIDs(reply); err != nil || len(ids) != 1 || ids[0] != id.Text {
						err = errors.Join(err, fmt.Errorf("a blocked reader got %.80s", reply))
					}
					results <- errors.Join(err, conn.Close())
				}()
			}
			for range readers {
				s.must(<-results)
			}
			s.eventually(func() error {
				_, err := follower.Call(promptly, "PING")
				return err
			})
			stop()
			s.mustHaveKeptToTheBudget()
			s.load()
			s.finish()
		})
	}
}

func TestLargestCommandsFromManyClientsFitTheBudget(t *testing.T) {
	notInSample(t)
	const clients, valueBytes = 12, 64*mib - 1024
	s := busy(t, released)
	leader, follower, other := s.roles()
	addrs := []string{leader.Addr(), follower.ProxyAddr(), other.ProxyAddr()}
	stop := s.watchBystanders(addrs...)

	value := []byte(noise(valueBytes))
	key := func(client int) string { return fmt.Sprint("{orders}:large", client) }
	var senders sync.WaitGroup
	for i := range clients {
		conn := s.dial(addrs[i%len(addrs)])
		conn.Timeout = 3 * rig.Patience // they take turns
		senders.Go(func() {
			// All clients send one copy of the value, which spares the test's own memory.
			head := rig.AppendCommand(nil, "XADD", key(i), "1-0", "bulk", "")
			head = fmt.Appendf(head[:len(head)-len("0\r\n\r\n")], "%d\r\n", valueBytes)
			_, sendErr := (&net.Buffers{head, value, []byte("\r\n")}).WriteTo(conn.Conn)
			if reply, err := conn.Receive(); reply.Text != "1-0" {
				t.Errorf("client %d on %v got %v, %v", i, conn.RemoteAddr(), reply, errors.Join(sendErr, err))
			}
		})
	}
	senders.Wait()
	for i, addr := range addrs {
		replies, err := s.call(addr, rig.Patience, words("XRANGE %s - +", key(i)))
		s.must(err)
		if got := replies[0].Items; len(got) != 1 || got[0].Items[1].Field("bulk").Text != string(value) {
			t.Errorf("%s does not read back as written", key(i))
		}
	}
	stop()
	s.mustHaveKeptToTheBudget()
	s.finish()
	s.mustHaveKeptToTheBudget()
}

// A capped stream grew for ever through its pending list (redis/redis#10777).
func TestACappedStreamLevelsOff(t *testing.T) {
	notInSample(t)
	const capped, batch, entryBytes, thirdBytes = "{orders}:capped", 500, 2 << 10, 256 * mib
	s := busy(t, released)
	s.do("XGROUP CREATE %s workers 0 MKSTREAM", capped)
	var peakDisk, peakMemory [3]int64
	for third := range 3 {
		for round := range thirdBytes / (batch * entryBytes) {
			var commands [][]string
			for range batch {
				commands = append(commands, []string{"XADD", capped, "MAXLEN", "2000", "*", "bulk", noise(entryBytes)})
			}
			replies := s.run(capped, append(commands, words("XREADGROUP GROUP workers one STREAMS %s >", capped))...)
			if acked := s.do("XACK %s workers %s", capped, strings.Join(deliveredIDs(replies[batch]), " ")); acked.Int() != batch {
				t.Fatalf("XACK of %d entries gave %v", batch, acked)
			}
			n := s.Nodes[round%len(s.Nodes)]
			usage, err := n.Usage()
			s.must(err)
			peakDisk[third], peakMemory[third] = max(peakDisk[third], s.diskBytes(n)), max(peakMemory[third], usage.ResidentBytes)
		}
		t.Logf("third %d: at most %d MiB on disk and %d MiB resident", third+1, peakDisk[third]/mib, peakMemory[third]/mib)
	}
	if peakDisk[2]-peakDisk[1] > thirdBytes/4 || peakMemory[2]-peakMemory[1] > thirdBytes/4 {
		t.Errorf("the last %d MiB of entries still made a node grow", thirdBytes/mib)
	}
	s.mustHaveKeptToTheBudget()
	s.finish()
}
