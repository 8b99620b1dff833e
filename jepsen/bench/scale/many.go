package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

func readID(conn *load.Conn) { conn.ID() }
func readOK(conn *load.Conn) { conn.Status("OK") }

func manyStreams(t *trial) error {
	n := t.size(1_000_000)
	key := func(i int) string { return load.Name("account:", i) }
	entries := load.NewSource(load.Usual.Entry)
	err := t.checkFlatCost(n, "streams", func(from, to int) error {
		return t.pipelined(from, to, func(conn *load.Conn, i int) {
			conn.Out = append(load.Usual.Entry.AppendHead(conn.Out, "XADD", key(i), "*"), entries.At(i).Fields...)
		}, readID)
	}, "XADD account:# * f v", "XRANGE account:# - + COUNT 1", "XLEN account:#", "SCAN 0 COUNT 10", "DBSIZE")
	if err := errors.Join(err, t.expect(n, "DBSIZE")); err != nil {
		return err
	}
	return t.checkBlocksNobody("DEL of every stream", func() error {
		return t.pipelined(0, n, func(conn *load.Conn, i int) { conn.Queue("DEL", key(i)) },
			func(conn *load.Conn) { conn.Expect("DEL's reply", conn.Int(), 1) })
	})
}

func manyPending(t *trial) error {
	n := t.size(1_000_000)
	conn, err := t.dial("jobs")
	if err != nil {
		return err
	}
	if err := load.Fill(conn, "jobs", n); err != nil {
		return err
	}
	if _, err := t.call("XGROUP CREATE jobs g 0"); err != nil {
		return err
	}
	deliver := func(from, to int) error {
		for from < to {
			consumer := load.NewConsumer(conn, "jobs", "g", "hoarder", "COUNT", strconv.Itoa(min(1000, to-from)))
			read, err := consumer.Read()
			if err != nil {
				return err
			}
			from += read
		}
		return nil
	}
	err = t.checkFlatCost(n, "pending entries", deliver,
		"XPENDING jobs g", "XPENDING jobs g 1-# + 1", "XPENDING jobs g - + 1 nobody", "XCLAIM jobs g hoarder 0 1-#",
		"XAUTOCLAIM jobs g hoarder 0 1-# COUNT 1", "XACK jobs g 0-#", "XINFO GROUPS jobs", "XINFO CONSUMERS jobs g")
	if err != nil {
		return err
	}
	if err := t.checkBlocksNobody("XGROUP DELCONSUMER", func() error { return t.expect(n, "XGROUP DELCONSUMER jobs g hoarder") }); err != nil {
		return err
	}
	if _, err := t.call("XGROUP SETID jobs g 0"); err != nil {
		return err
	}
	if err := deliver(0, n); err != nil {
		return err
	}
	return t.checkBlocksNobody("XGROUP DESTROY", func() error { return t.expect(1, "XGROUP DESTROY jobs g") })
}

func manyGroups(t *trial) error {
	const entries = 1000 // pending in each group
	conn, err := t.dial("events")
	if err != nil {
		return err
	}
	if err := load.Fill(conn, "events", entries); err != nil {
		return err
	}
	err = t.checkFlatCost(t.size(1000), "groups, each with 1,000 pending", func(from, to int) error {
		for i := from + 1; i <= to; i++ {
			group := "g" + strconv.Itoa(i)
			if _, err := t.call("XGROUP CREATE events %s 0", group); err != nil {
				return err
			}
			read, err := load.NewConsumer(conn, "events", group, "c", "COUNT", strconv.Itoa(entries)).Read()
			if err != nil || read != entries {
				return errors.Join(err, fmt.Errorf("%s read %d entries", group, read))
			}
		}
		return nil
	}, "XADD events * f v", "XADD events MAXLEN 1000000 * f v", "XREADGROUP GROUP g# c COUNT 1 STREAMS events >", "XPENDING events g#", "XLEN events")
	if err != nil {
		return err
	}
	return t.checkBlocksNobody("DEL of the stream", func() error { return t.expect(1, "DEL events") })
}

// manyReaders blocks group readers on a stream each, and then all of them on one.
func manyReaders(t *trial) error {
	n := t.size(5000)
	readers := make([]*rig.Conn, n)
	key := func(i int) string { return load.Name("inbox:", i) }
	block := func(from, to int, keyOf func(int) string) error {
		for i := from; i < to; i++ {
			if err := readers[i].Send("XREADGROUP", "GROUP", "g", strconv.Itoa(i), "COUNT", "1", "BLOCK", "0", "STREAMS", keyOf(i+1), ">"); err != nil {
				return err
			}
		}
		return t.awaitBlocked(to)
	}
	receiveAll := func(want string) error {
		for _, reader := range readers {
			if reply, err := reader.Receive(); err != nil || !strings.Contains(reply.String(), want) {
				return errors.Join(err, fmt.Errorf("a blocked reader got %v, not %s", reply, want))
			}
		}
		return nil
	}
	err := t.checkFlatCost(n, "blocked readers", func(from, to int) error {
		err := t.pipelined(from, to, func(conn *load.Conn, i int) { conn.Queue("XGROUP", "CREATE", key(i), "g", "$", "MKSTREAM") }, readOK)
		for i := from; i < to && err == nil; i++ {
			if readers[i], err = rig.Dial(t.proxyAddr()); err == nil {
				t.keep(readers[i])
			}
		}
		if err != nil {
			return err
		}
		return block(from, to, key)
	}, "XADD unread:# * f v", "XLEN inbox:#")
	if err != nil {
		return err
	}
	start := time.Now()
	if err := t.pipelined(0, n, func(conn *load.Conn, i int) { conn.Queue("XADD", key(i), "*", "f", "wake") }, readID); err != nil {
		return err
	}
	if err := receiveAll("wake"); err != nil {
		return err
	}
	t.note("waking each with an entry of its own", time.Since(start).Round(time.Millisecond).String())

	if err := block(0, n, func(int) string { return key(1) }); err != nil {
		return err
	}
	return t.checkBlocksNobody("DEL of a stream that all wait on", func() error {
		if err := t.expect(1, "DEL "+key(1)); err != nil {
			return err
		}
		return receiveAll("NOGROUP")
	})
}

func (t *trial) awaitBlocked(n int) error {
	return rig.Eventually(rig.Patience, func() error {
		info, err := t.call("INFO clients")
		if err == nil && !strings.Contains(info.Text, fmt.Sprintf("blocked_clients:%d\r", n)) {
			return fmt.Errorf("not %d blocked in %s", n, info.Text)
		}
		return err
	})
}

func manyExpiringKeys(t *trial) error {
	n := t.size(10_000_000)
	set := func(from, to int, expiry ...string) error {
		return t.pipelined(from, to, func(conn *load.Conn, i int) {
			conn.Queue(append([]string{"SET", load.Name("seen:", i), "1"}, expiry...)...)
		}, readOK)
	}
	err := t.checkFlatCost(n, "keys with a TTL", func(from, to int) error { return set(from, to, "EX", "86400") },
		"SET seen:# 1 NX EX 86400", "GET seen:#", "EXPIRE seen:# 90000", "SCAN 0 COUNT 10", "DBSIZE")
	if err := errors.Join(err, t.expect(n, "DBSIZE")); err != nil {
		return err
	}

	// A tenth as many again, all due at one moment.
	due := time.Now().Add(t.span(30 * time.Second))
	if err := set(n, n+n/10, "PXAT", strconv.FormatInt(due.UnixMilli(), 10)); err != nil {
		return err
	}
	err = t.checkBlocksNobody("the expiry of "+comma(n/10)+" keys", func() error {
		time.Sleep(time.Until(due))
		return rig.Eventually(10*time.Minute, func() error { return t.expect(n+len(shardKeys("bystander")), "DBSIZE") })
	})
	if err != nil {
		return err
	}
	return t.checkBlocksNobody("FLUSHALL", func() error {
		_, err := t.call("FLUSHALL")
		return errors.Join(err, t.expect(0, "EXISTS "+load.Name("seen:", 1)))
	})
}
