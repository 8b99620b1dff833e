//go:build heavy

package scenarios

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// groupState describes a group, its consumers and its pending list, leaving out times.
func (s *scenario) groupState() string {
	s.t.Helper()
	state := s.do("XINFO GROUPS %s", orders).String()
	for _, consumer := range s.do("XINFO CONSUMERS %s workers", orders).Items {
		state += fmt.Sprintf("\n%s has %s", consumer.Field("name").Text, consumer.Field("pending").Text)
	}
	for _, pending := range s.do("XPENDING %s workers - + 1000", orders).Items {
		state += fmt.Sprintf("\n%s is with %s after %s deliveries", pending.Items[0].Text, pending.Items[1].Text, pending.Items[3].Text)
	}
	return state
}

// In Redis acknowledged entries came back after a failover (redis/redis#5433), and a group's position
// fell back at a restart (redis/redis#7105).
func TestGroupsSurviveFailoversAndRestarts(t *testing.T) {
	t.Parallel()
	s := busy(t, chaos.Options{Shards: 1})
	s.do("XGROUP CREATE %s workers 0 MKSTREAM", orders)
	var delivered, stillPending []string
	read := func(consumer, options string) []string {
		ids := deliveredIDs(s.do("XREADGROUP GROUP workers %s %s STREAMS %s >", consumer, options, orders))
		delivered = append(delivered, ids...)
		return ids
	}
	restartAll := func() {
		s.must(s.Nodes[0].Snapshot()) // one starts from its files, and two replay their logs
		s.inject(chaos.PowerLossAll, s.Nodes[0])
		s.must(s.Heal())
	}
	failOver := func() { s.failOver(orders) }
	for round, upset := range []func(){failOver, failOver, restartAll} {
		name := func(consumer string) string { return consumer + strconv.Itoa(round) }
		read(name("careless"), "NOACK")
		blocked := s.sent(s.leader(orders).Addr(), words("XREADGROUP GROUP workers %s COUNT 1 BLOCK 0 STREAMS %s >", name("blocked"), orders)...)
		s.awaitBlocked(name("blocked"))
		s.commit(orders, 10)
		reply, err := blocked.Receive()
		s.must(cmp.Or(err, reply.Err()))
		woken := deliveredIDs(reply)
		delivered = append(delivered, woken...)

		plain := read(name("plain"), "COUNT 4")
		read(name("careless"), "COUNT 2 NOACK")
		s.do("XCLAIM %s workers %s 0 %s %s", orders, name("claimer"), plain[0], plain[1])
		s.do("XAUTOCLAIM %s workers %s 0 %s COUNT 1", orders, name("sweeper"), plain[1])
		s.do("XREADGROUP GROUP workers %s STREAMS %s 0", name("plain"), orders)
		s.do("XACK %s workers %s %s", orders, plain[0], plain[2])
		s.do("XGROUP CREATECONSUMER %s workers %s", orders, name("idle"))
		stillPending = append(stillPending, woken[0], plain[1], plain[3])

		before := s.groupState()
		if claimedTwice := fmt.Sprintf("%s is with %s after 3 deliveries", plain[1], name("sweeper")); !strings.Contains(before, claimedTwice) {
			t.Fatalf("no %q in %s", claimedTwice, before)
		}
		upset()
		if after := s.groupState(); after != before {
			t.Fatalf("the group was\n%s\nand is\n%s", before, after)
		}
	}
	if pending := entryIDs(s.do("XPENDING %s workers - + 1000", orders)); !slices.Equal(pending, stillPending) {
		t.Errorf("pending are %v, not %v", pending, stillPending)
	}
	read("last", "")
	if all := entryIDs(s.do("XRANGE %s - +", orders)); !slices.Equal(delivered, all) {
		t.Errorf("of %v, the group delivered %v", all, delivered)
	}
	s.finish()
}

// awaitBlocked waits until a new consumer's read of the drained group has reached the leader.
func (s *scenario) awaitBlocked(consumer string) {
	s.t.Helper()
	s.eventually(func() error {
		consumers := s.do("XINFO CONSUMERS %s workers", orders).String()
		return unless(strings.Contains(consumers, strconv.Quote(consumer)), "%s is not among %s", consumer, consumers)
	})
}

// Blocked readers did not recover from a failover (redisson/redisson#4633, redisson/redisson#6219).
func TestBlockedReadersOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	for _, fault := range sample(chaos.Partition, chaos.Terminate, chaos.Kill) {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			namespaces := chaos.NeedNamespaces([]chaos.Fault{fault})
			s := busy(t, chaos.Options{Shards: 1, Namespaces: namespaces})
			leader, follower, _ := s.roles()
			s.do("XGROUP CREATE %s workers 0 MKSTREAM", orders)
			block := func(addr, consumer string) *rig.Conn {
				conn := s.sent(addr, words("XREADGROUP GROUP workers %s COUNT 1 BLOCK 0 STREAMS %s >", consumer, orders)...)
				s.awaitBlocked(consumer)
				conn.Timeout = promptly
				return conn
			}
			direct, local, forwarded := block(leader.Addr(), "direct"), block(leader.ProxyAddr(), "local"), block(follower.ProxyAddr(), "forwarded")
			libraries := s.startLibraries(namespaces)

			s.inject(fault, leader)
			for _, conn := range []*rig.Conn{direct, local} {
				if reply, err := conn.Receive(); !isClosed(err) && !isRefusal(reply) && !isUnknown(reply) {
					t.Fatalf("a reader on the old leader's %v got %v, %v", conn.RemoteAddr(), reply, err)
				}
			}
			s.leader(orders)
			s.commit(orders, 1)
			reply, err := forwarded.Receive()
			if ids := deliveredIDs(reply); err != nil || !slices.Equal(ids, entryIDs(s.do("XRANGE %s - +", orders))) {
				t.Errorf("the reader on a follower's proxy port got %v, %v", reply, err)
			}
			s.commit(orders, 20)
			all := entryIDs(s.do("XRANGE %s - +", orders))
			for name, received := range libraries {
				// That is less than the minute after which go-redis reloads its map unprompted.
				s.must(rig.Eventually(3*promptly, func() error {
					return unless(slices.Equal(received(), all), "of %v, %s got %v", all, name, received())
				}))
			}
			s.finish()
		})
	}
}

// startLibraries has real clients read orders with BLOCK 0, each in a group of its own, and simply try
// again after an error. It returns, by name, what each has received.
func (s *scenario) startLibraries(namespaces bool) map[string]func() []string {
	var addrs []string
	for _, n := range s.Nodes {
		addrs = append(addrs, n.Addr())
	}
	ctx := s.t.Context()
	options := &redis.ClusterOptions{Addrs: addrs}
	if namespaces { // only then, as go-redis notices a dead node soonest through its own dialer
		options.Dialer = s.Client.Dial
	}
	goRedis := redis.NewClusterClient(options)
	other, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs, DialCtxFn: s.dialForRueidis})
	s.must(err)
	reads := map[string]func(group string) ([]string, error){
		"go-redis": func(group string) (ids []string, err error) {
			streams, err := goRedis.XReadGroup(ctx, &redis.XReadGroupArgs{Group: group, Consumer: "one", Streams: []string{orders, ">"}}).Result()
			for _, stream := range streams {
				for _, message := range stream.Messages {
					ids = append(ids, message.ID)
				}
			}
			return ids, err
		},
		"rueidis": func(group string) (ids []string, err error) {
			streams, err := other.Do(ctx, other.B().Xreadgroup().Group(group, "one").Block(0).Streams().Key(orders).Id(">").Build()).AsXRead()
			for _, entry := range streams[orders] {
				ids = append(ids, entry.ID)
			}
			return ids, err
		},
	}
	results := map[string]func() []string{}
	for name, read := range reads {
		s.do("XGROUP CREATE %s %s 0", orders, name)
		var mu sync.Mutex
		var received []string
		s.repeatedly(func() error {
			ids, err := read(name)
			if err != nil && ctx.Err() == nil {
				s.t.Logf("%s: %v", name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			received = append(received, ids...)
			return nil
		})
		results[name] = func() []string {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(received)
		}
		s.eventually(func() error {
			return unless(len(s.do("XINFO CONSUMERS %s %s", orders, name).Items) == 1, "%s is not reading", name)
		})
	}
	s.t.Cleanup(func() { // which ends their reads
		_ = goRedis.Close()
		other.Close()
	})
	return results
}

func (s *scenario) dialForRueidis(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return s.Client.Dial(ctx, "tcp", addr)
}

// Pending lists grew unseen (redis/redis#10777, redis/redis#8635).
func TestAMillionPendingEntriesAreSeenAndDroppedWithNoElection(t *testing.T) {
	notInSample(t)
	const backlog, count, batch = "{orders}:backlog", 1_000_000, 10_000
	s := busy(t, released)
	leader := s.leader(orders)
	stop := s.watchBystanders(leader.Addr())
	s.do("XGROUP CREATE %s workers 0 MKSTREAM", backlog)
	commands := slices.Repeat([][]string{words("XADD %s MAXLEN %d * f v", backlog, 2*batch)}, batch)
	commands = append(commands, words("XREADGROUP GROUP workers forgetful STREAMS %s >", backlog))
	for range count / batch {
		s.run(backlog, commands...)
	}
	s.awaitPendingMetric(leader, backlog, count)
	if dropped := s.do("XGROUP DELCONSUMER %s workers forgetful", backlog); dropped.Int() != count {
		t.Errorf("DELCONSUMER gave %v", dropped)
	}
	s.awaitPendingMetric(leader, backlog, 0)
	time.Sleep(severalElections)
	stop()
	s.mustHaveKeptToTheBudget()
	s.finish()
}

func (s *scenario) awaitPendingMetric(n *chaos.Node, key string, want float64) {
	s.t.Helper()
	line := regexp.MustCompile(`(?m)^braid_group_pending\{group="workers",.*stream="` + regexp.QuoteMeta(key) + `"\} (\S+)$`)
	s.eventually(func() error {
		_, page, err := s.get(n, "/metrics")
		match := line.FindStringSubmatch(page)
		if match == nil {
			return errors.Join(err, fmt.Errorf("/metrics has no %s", line))
		}
		got, err := strconv.ParseFloat(match[1], 64)
		return cmp.Or(err, unless(got == want, "/metrics has %s, not %v", match[0], want))
	})
}

// Redis's lag was wrong after a trim (redis/redis#13957), and differed on replicas (redis/redis#12898).
func TestLagIsTheUndeliveredCountAcrossTrimsAndFailovers(t *testing.T) {
	t.Parallel()
	const slow = "{orders}:slow"
	s := busy(t, chaos.Options{Shards: 1})
	server, err := s.Rig.StartRedis()
	s.must(err)
	peer := s.dial(server.Addr)
	both := func(format string, args ...any) rig.Reply {
		want, err := peer.Call(words(format, args...)...)
		s.must(err)
		got := s.do(format, args...)
		if got.String() != want.String() {
			t.Fatalf("%v gave %v, and in Redis %v", words(format, args...), got, want)
		}
		return got
	}
	both("XGROUP CREATE %s workers 0 MKSTREAM", slow)
	random, last, counted, unknown := rand.New(rand.NewPCG(1, 2)), 0, 0, 0
	for step := 1; step <= 240; step++ {
		switch recent := max(1, last-random.IntN(8)); random.IntN(8) {
		case 0:
			both("XDEL %s %d-0", slow, recent)
		case 1:
			both("XTRIM %s MAXLEN %d", slow, random.IntN(8))
		case 2:
			both("XTRIM %s MINID %d", slow, recent)
		case 3, 4:
			both("XREADGROUP GROUP workers one COUNT %d STREAMS %s >", 1+random.IntN(4), slow)
		default:
			for range 3 {
				last++
				both("XADD %s %d-0 f v", slow, last)
			}
		}
		if step%80 == 0 {
			s.failOver(slow)
		}
		group := both("XINFO GROUPS %s", slow).Items[0]
		undelivered := both("XRANGE %s (%s +", slow, group.Field("last-delivered-id").Text).Items
		if lag := group.Field("lag"); lag.Nil {
			unknown++
		} else if counted++; lag.Int() != int64(len(undelivered)) {
			t.Fatalf("at step %d, %d entries are undelivered, and the group is %v", step, len(undelivered), group)
		}
	}
	if counted == 0 || unknown == 0 {
		t.Errorf("the lag was a number %d times and nil %d times: both must occur", counted, unknown)
	}
	s.finish()
}
