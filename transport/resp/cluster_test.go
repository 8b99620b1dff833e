package resp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"braid/cluster/clustertest"
	"braid/slots"
)

func words(list string) []string {
	return slices.Sorted(slices.Values(strings.Fields(strings.NewReplacer("[", " ", "]", " ").Replace(list))))
}

func scanAll(c *client) (keys []string) {
	for cursor := "0"; ; {
		next, page, _ := strings.Cut(c.do("scan " + cursor + " count 7")[1:], " ")
		if keys, cursor = append(keys, words(page)...), next; cursor == "0" {
			return slices.Sorted(slices.Values(keys))
		}
	}
}

func TestThreeShards(t *testing.T) {
	nodes := startNodes(t, 3, 3, Config{})
	n := nodes[0]

	t.Run("the cluster port redirects", func(t *testing.T) {
		key := n.keysOn(0, "moved", 2)
		leader, others := leaderOf(nodes, key[0])
		moved := fmt.Sprintf("-MOVED %d %s", slots.Of([]byte(key[0])), leader.clusterAddr)
		dial(t, others[0].clusterAddr).play(`
			set $0 1 => $1
			ping => +PONG
			xread block 0 streams $0 0 => $1
			watch $0 => $1
			xinfo help => [+XINFO...
			multi => +OK
			get $0 => $1
			exec => -EXECABORT...`, key[0], moved)
		dial(t, leader.clusterAddr).play(`
			get $0 => nil
			mget $0 $1 => -CROSSSLOT Keys in request don't hash to the same slot
			mget $0 {$0}b => [nil nil]
			multi => +OK
			set $0 1 => +QUEUED
			set $1 1 => +QUEUED
			exec => -CROSSSLOT Keys in request don't hash to the same slot
			exists $0 => :0`, key...)
	})

	t.Run("libraries find every slot", func(t *testing.T) {
		if text := dial(t, n.clusterAddr).do("cluster nodes"); strings.Count(text, "myself") != 1 || strings.Count(text, "master - ") != 3 {
			t.Errorf("CLUSTER NODES:\n%s", text)
		}
		writer := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{n.clusterAddr}, MaxRedirects: -1, ReadTimeout: -1})
		defer writer.Close() //nolint:errcheck // the test is over
		for _, addr := range []string{n.clusterAddr, n.proxyAddr} {
			reader, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			for _, key := range n.keyPerShard("library") {
				for _, value := range []string{"old", "new"} {
					if err := writer.Set(t.Context(), key, value, 0).Err(); err != nil {
						t.Fatal(err)
					}
					awaitValue(t, "the cached value", func() string {
						got, _ := reader.DoCache(t.Context(), reader.B().Get().Key(key).Cache(), 1<<60).ToString()
						return got
					}, value)
				}
			}
		}
	})

	t.Run("commands without keys", func(t *testing.T) {
		c := dial(t, n.proxyAddr)
		c.play("flushall => +OK\nflushall x => -ERR syntax error\nscan x => -ERR invalid cursor")
		var all []string
		for shard := range 3 {
			all = append(all, n.keysOn(shard, "k", 20)...)
		}
		for _, key := range all {
			c.send("set " + key + " 1")
		}
		c.expect(slices.Repeat([]string{"+OK"}, len(all))...)
		slices.Sort(all)
		if listed, scanned := words(c.do("keys *")), scanAll(c); !slices.Equal(listed, all) || !slices.Equal(scanned, all) {
			t.Errorf("KEYS gave %v and SCAN %v", listed, scanned)
		}
		c.play("dbsize => :60")
		for shard := range 3 {
			own := slices.Sorted(slices.Values(n.keysOn(shard, "k", 20)))
			leader, _ := leaderOf(nodes, own[0])
			direct := dial(t, leader.clusterAddr)
			if listed, scanned := words(direct.do("keys *")), scanAll(direct); !slices.Equal(listed, own) || !slices.Equal(scanned, own) {
				t.Errorf("shard %d: KEYS gave %v and SCAN %v", shard, listed, scanned)
			}
			direct.play("dbsize => :20\nflushall => +OK")
			c.play(fmt.Sprintf("dbsize => :%d", 40-20*shard))
		}
	})

	t.Run("keys across shards", func(t *testing.T) {
		dial(t, n.proxyAddr).play(`
			set $0 a => +OK
			set $1 $3 => +OK
			set $2 c => +OK
			mget $2 $0 none $1 $0 => [c a nil $3 a]
			exists $0 $1 $0 none => :3
			mset $0 1 $1 1 => -CROSSSLOT Keys in request don't hash to the same slot. What must be atomic...
			del $0 $2 none => :2
			unlink $0 $1 => :1
			wait 1 0 => :1
			wait 2 0 => :2
			wait 3 50 => :...`, append(n.keyPerShard("span"), strings.Repeat("b", 1<<20))...)
	})

	t.Run("streams across shards", func(t *testing.T) {
		keys := append(n.keyPerShard("s"), n.keysOn(0, "second", 1)...)
		c := dial(t, n.proxyAddr)
		c.play(`
			xadd $0 1 f a => 1-0
			xadd $1 2 f b => 2-0
			xadd $3 4 f d => 4-0
			xread streams $0 $2 $1 $3 0 0 0 0 => [[$0 [[1-0 [f a]]]] [$1 [[2-0 [f b]]]] [$3 [[4-0 [f d]]]]]
			xread block 0 streams $1 $0 0 0 => [[$1 [[2-0 [f b]]]] [$0 [[1-0 [f a]]]]]
			xread block 10 streams $0 $1 $ $ => nil
			xread streams $0 $1 0 x => -ERR Invalid stream ID...
			xgroup create $0 g 0 => +OK
			xreadgroup group g c streams $0 $1 $3 > > > => -NOGROUP No such key '$1'...
			xreadgroup group g c streams $0 $3 $1 > > > => -NOGROUP No such key '$3'...
			xgroup create $1 g 0 => +OK
			xreadgroup group g c streams $0 $1 > $ => -ERR The $ ID...
			xpending $0 g => [:0 nil nil nil]
			hello 3 => {...
			xreadgroup group g c streams $1 $0 > > => {$1 [[2-0 [f b]]] $0 [[1-0 [f a]]]}`, keys...)

		// Entries that arrive on two shards at once are all returned, by one read or the next.
		feeder := dial(t, nodes[1].proxyAddr)
		for round := 10; round < 30; round++ {
			read := fmt.Sprintf("xreadgroup group g block block 0 streams %s %s > >", keys[0], keys[1])
			c.send(read)
			n.awaitBlocked(t, 1)
			id := fmt.Sprintf("%d-0", round)
			feeder.play("xadd $0 $2 f v => $2\nxadd $1 $2 f v => $2", keys[0], keys[1], id)
			if got := strings.Count(c.receive(), id); got != 2 && got+strings.Count(c.do(read), id) != 2 {
				t.Fatalf("round %d lost an entry", round)
			}
		}
	})

	t.Run("a read across shards keeps the order of its streams", func(t *testing.T) {
		keys := append(n.keyPerShard("mention"), n.keysOn(0, "mention-more", 1)...)
		c := dial(t, n.proxyAddr)
		c.play(`
			xadd $0 1 f a => 1-0
			xadd $1 2 f b => 2-0
			xadd $3 4 f d => 4-0
			set $2 text => +OK
			xread streams $0 $1 $0 1 0 0 => [[$1 [[2-0 [f b]]]] [$0 [[1-0 [f a]]]]]
			xread streams $0 $1 $0 $ 0 + => [[$1 [[2-0 [f b]]]] [$0 [[1-0 [f a]]]]]
			xread streams $0 $1 $0 0 0 1 => [[$0 [[1-0 [f a]]]] [$1 [[2-0 [f b]]]]]
			xread streams $0 $2 $3 0 0 x => -WRONGTYPE...
			xread block 0 streams $0 $2 $3 0 0 > => -WRONGTYPE...
			xgroup create $0 g 0 => +OK
			xgroup create $1 g 0 => +OK
			xgroup create $3 g 0 => +OK
			xreadgroup group g c claim 0 streams $0 $1 $3 > 0 > => [[$0 [[1-0 [f a] :0 :0]]] [$1 []] [$3 [[4-0 [f d]]]]]
			xreadgroup group g c claim 0 block 0 streams $1 $0 0 > => [[$1 []]]
			hello 3 => {...
			xreadgroup group g c streams $0 $1 $0 > > 0 => {$1 [[2-0 [f b]]] $0 [[1-0 [f a]]]}`, keys...)

		c.send(fmt.Sprintf("xread block 0 streams %s %s %[1]s $ $ $", keys[0], keys[1]))
		n.awaitBlocked(t, 1)
		dial(t, n.proxyAddr).play("xadd $0 5 f e => 5-0", keys...)
		c.expect(fmt.Sprintf("{%s [[5-0 [f e]]] %[1]s [[5-0 [f e]]]}", keys[0]))
	})

	t.Run("a pipeline is ordered across shards", func(t *testing.T) {
		keys := n.keyPerShard("order")
		writer, reader := dial(t, n.proxyAddr), dial(t, nodes[1].proxyAddr)
		const rounds = 100
		writer.send(slices.Repeat([]string{"incr " + keys[0], "incrby " + keys[1] + " 1"}, rounds)...)
		for second := 0; second < rounds; {
			var first int
			_, _ = fmt.Sscan(reader.do("get "+keys[1]), &second)
			_, _ = fmt.Sscan(reader.do("get "+keys[0]), &first)
			if first < second {
				t.Fatalf("the second key reached %d while the first was at %d", second, first)
			}
		}
	})

	t.Run("transactions", func(t *testing.T) {
		keys := n.keyPerShard("tx")
		c, other := dial(t, n.proxyAddr), dial(t, nodes[1].proxyAddr)
		c.play(`
			exec => -ERR EXEC without MULTI
			multi => +OK
			exec => []
			multi => +OK
			hello 3 => -ERR HELLO cannot change the protocol inside MULTI
			discard => +OK
			multi => +OK
			ping => +QUEUED
			set $0 $3 => +QUEUED
			multi => -ERR MULTI calls can not be nested
			info cluster => +QUEUED
			get $0 => +QUEUED
			incr $0 => +QUEUED
			wait 9 0 => +QUEUED
			xread block 0 streams {$0}s $ => +QUEUED
			select 1 => +QUEUED
			exec => [+PONG +OK # Cluster...
			multi => +OK
			echo a => +QUEUED
			get $0 => +QUEUED
			echo b => +QUEUED
			exec => [a $3 b]
			multi => +OK
			del $0 => +QUEUED
			nosuch => -ERR unknown command 'nosuch'
			exec => -EXECABORT Transaction discarded because of previous errors.
			multi => +OK
			del $0 => +QUEUED
			del $1 => +QUEUED
			exec => -CROSSSLOT Keys in request don't hash to the same slot. What...
			multi => +OK
			flushall => +QUEUED
			exec => -CROSSSLOT A transaction runs on one shard...
			exists $0 => :1
			watch $1 {$1}b => +OK`, append(keys, strings.Repeat("v", 1<<20))...)
		other.play("set $1 theirs => +OK", keys...)
		c.play(`
			watch $1 => +OK
			multi => +OK
			client setname never => +QUEUED
			set $1 mine => +QUEUED
			exec => nil
			client getname => nil
			watch $1 => +OK
			multi => +OK
			getset $1 mine => +QUEUED
			exec => [theirs]`, keys...)
	})

	t.Run("more replies than a request holds", func(t *testing.T) {
		value := strings.Repeat("r", 100_000)
		c := dial(t, n.proxyAddr)
		for _, key := range n.keyPerShard("long") {
			c.play("set $0 $1 => +OK", key, key+value)
		}
		c.play(strings.Repeat("get $0 => $0$3\nget $1 => $1$3\nget $2 => $2$3\n", 40), append(n.keyPerShard("long"), value)...)
	})
}

func TestOneShardTakesAnyKeys(t *testing.T) {
	dial(t, startNodes(t, 1, 1, Config{})[0].proxyAddr).play(`
		mset a 1 b 2 => +OK
		watch a c => +OK
		multi => +OK
		rename a c => +QUEUED
		config set stream-idmp-maxsize 5 stream-idmp-duration 6 => +QUEUED
		dbsize => +QUEUED
		config get stream-idmp-duration => +QUEUED
		exec => [+OK +OK :2 [stream-idmp-duration 6]]`)
}

func TestHandover(t *testing.T) {
	nodes := startNodes(t, 3, 1, Config{})
	leader, others := leaderOf(nodes, "s")
	direct, proxied := dial(t, leader.clusterAddr), dial(t, others[0].proxyAddr)
	direct.send("xread block 0 streams s $")
	proxied.send("xread block 0 streams s $")
	leader.awaitBlocked(t, 1)
	others[0].awaitBlocked(t, 1)

	leader.node.Drain(t.Context())
	direct.expect("-MOVED ...")
	dial(t, leader.proxyAddr).play("xadd s 1 f v => 1-0")
	proxied.expect("[[s [[1-0 [f v]]]]]")
}

func TestWithoutAMajorityAWholePipelineIsRefusedAfterOneWait(t *testing.T) {
	leader, others := leaderOf(startNodes(t, 3, 1, Config{}, clustertest.Impatient), "s")
	// In the other order, the survivor could be elected with a last vote.
	_ = others[1].node.Close()
	_ = leader.node.Close()
	awaitValue(t, "a leader", func() bool { return others[0].node.Topology().Shards[0].HasLeader }, false)
	c := dial(t, others[0].proxyAddr)
	const count = 5000
	c.send(slices.Repeat([]string{"xadd s * f " + strings.Repeat("v", 1000)}, count)...)
	c.expect(slices.Repeat([]string{"-CLUSTERDOWN ..."}, count)...)
	c.play("ping => +PONG\ninfo keyspace => # Keyspace...")
}

func TestShutdownAnswersWhatHasArrived(t *testing.T) {
	n := startNodes(t, 1, 1, Config{})[0]
	busy, blocked, idle := dial(t, n.proxyAddr), dial(t, n.proxyAddr), dial(t, n.clusterAddr)
	idle.play("ping => +PONG")
	busy.play("ping => +PONG")
	blocked.send("xread block 0 streams s $")
	n.awaitBlocked(t, 1)
	const count = 2000
	busy.send(slices.Repeat([]string{"set k v"}, count)...)
	if err := n.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	busy.expect(slices.Repeat([]string{"+OK"}, count)...)
	for _, c := range []*client{busy, blocked, idle} {
		c.expectClosed()
	}
}
