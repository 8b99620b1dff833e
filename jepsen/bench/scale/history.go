package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// history is twelve streams that together are some twenty times a node's memory.
type history struct {
	*trial
	keys    []string
	entries int64
}

func longHistory(t *trial) error {
	h := &history{trial: t, keys: laneKeys("history")}
	for _, part := range []func() error{h.fill, h.restart, h.readAll, h.replayBesideConsumers, h.replaceNode} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) fill() error {
	const pipeline = 100
	size := h.size(10_000_000_000)
	if free, err := rig.FreeDiskBytes(h.rig.Dir); err != nil || free < 5*int64(size) {
		return errors.Join(err, fmt.Errorf("%s needs %s free", h.rig.Dir, humanize.Bytes(5*uint64(size))))
	}
	var mu sync.Mutex
	var finishes []time.Time // of each pipeline
	steps, err := h.steps(h.keys, func(conn *load.Conn, key string) load.Step {
		step := appending(pipeline)(conn, key)
		return func() (int, error) {
			n, err := step()
			mu.Lock()
			defer mu.Unlock()
			finishes = append(finishes, time.Now())
			return n, err
		}
	})
	if err != nil {
		return err
	}
	start := time.Now()
	filled, err := load.Drive(context.Background(), steps, load.Limit{Ops: int64(size / load.Usual.Entry.Bytes())})
	if err != nil {
		return err
	}
	h.entries = filled.Ops
	h.note(fmt.Sprintf("appending %s, in %s entries", humanize.Bytes(uint64(size)), comma(h.entries)), perSecond(filled))

	window := min(time.Minute, filled.Elapsed/2) // the two may not overlap
	finishedBy := func(d time.Duration) float64 {
		n, _ := slices.BinarySearchFunc(finishes, start.Add(d), time.Time.Compare)
		return float64(n)
	}
	h.checkShare(fmt.Sprintf("rate in the last %v, against the first", window.Round(100*time.Millisecond)),
		float64(len(finishes))-finishedBy(filled.Elapsed-window), finishedBy(window), 0.8)
	h.checkTime("longest wait for a pipeline", filled.Latency(1), maxStall)
	disk, err := h.diskBytes(".")
	h.note("disk per entry on each node, with the log", fmt.Sprint(disk/h.entries, " B"))
	return err
}

func (h *history) restart() error {
	node := h.cluster.Nodes[2]
	node.Kill()
	start := time.Now()
	if err := errors.Join(h.start(node), h.cluster.WaitHealthy()); err != nil {
		return err
	}
	h.checkTime("restart after a kill, until the cluster is healthy", time.Since(start), 5*time.Second)
	return h.cluster.WaitBalanced()
}

func (h *history) start(node *rig.Node) error {
	err := node.Start()
	if err == nil {
		h.watchMemory(node.Process)
	}
	return err
}

func (h *history) readAll() error {
	if err := load.Evict(h.rig.Dir); err != nil {
		return err
	}
	var total atomic.Int64
	start := time.Now()
	err := load.Each(len(h.keys), func(i int) error {
		conn, err := h.dial(h.keys[i])
		if err != nil {
			return err
		}
		conn.Queue("XRANGE", h.keys[i], "-", "+")
		seen := 0
		return conn.Exchange(func() {
			total.Add(int64(conn.Entries(func([]byte) {
				if seen++; seen%10_000 == 0 {
					conn.Extend()
				}
			})))
		})
	})
	if err != nil {
		return err
	}
	h.check("entries that XRANGE - + returns", comma(total.Load()), "all", total.Load() == h.entries)
	h.note("rate of that read", perSecond(load.Outcome{Ops: total.Load(), Elapsed: time.Since(start)}))
	return nil
}

// replayBesideConsumers has one reader in each shard page through history from disk at full speed.
func (h *history) replayBesideConsumers() error {
	const batch = 100
	liveKeys := laneKeys("live")
	for _, key := range liveKeys {
		if _, err := h.call("XGROUP CREATE %s g $ MKSTREAM", key); err != nil {
			return err
		}
	}
	live, err := h.steps(liveKeys, func(conn *load.Conn, key string) load.Step {
		produce := appendingCapped(batch)(conn, key)
		consumer := load.NewConsumer(conn, key, "g", "c", "COUNT", strconv.Itoa(batch))
		return func() (int, error) {
			if _, err := produce(); err != nil {
				return 0, err
			}
			return consumer.Read()
		}
	})
	if err != nil {
		return err
	}
	replayers, err := h.steps(shardKeys("history"), replaying)
	if err != nil {
		return err
	}
	// Otherwise a large cap would have the consumers trim only beside the replay, and not when they are alone.
	if _, err := load.Drive(context.Background(), live, load.Limit{Ops: int64(h.size(2 * len(liveKeys) * load.Usual.MaxLen))}); err != nil {
		return err
	}
	limit := load.Limit{Duration: h.span(15 * time.Second)}
	alone, err := load.Drive(context.Background(), live, limit)
	if err := errors.Join(err, load.Evict(h.rig.Dir)); err != nil {
		return err
	}
	var beside load.Outcome
	replay, err := during(replayers, func() (err error) {
		beside, err = load.Drive(context.Background(), live, limit)
		return err
	})
	if err != nil {
		return err
	}
	h.note("live consumers alone", perSecond(alone))
	h.checkShare("their speed beside a replay of "+perSecond(replay), beside.Rate(), alone.Rate(), 0.5)
	return nil
}

func replaying(conn *load.Conn, key string) load.Step {
	const page = 1000
	var last []byte
	return func() (n int, err error) {
		from := "(" + string(last)
		if len(last) == 0 {
			from = "-"
		}
		conn.Queue("XRANGE", key, from, "+", "COUNT", strconv.Itoa(page))
		err = conn.Exchange(func() { n = conn.Entries(func(id []byte) { last = append(last[:0], id...) }) })
		if n < page {
			last = nil
		}
		return n, err
	}
}

func (h *history) replaceNode() error {
	node := h.cluster.Nodes[2]
	if err := node.Wipe(); err != nil {
		return err
	}
	// Through a proxy port, since leadership moves when the node is back.
	var steps []load.Step
	for _, key := range laneKeys("live") {
		if _, err := h.cluster.Leader(key); err != nil {
			return err
		}
		conn, err := h.dialAddr(h.proxyAddr())
		if err != nil {
			return err
		}
		steps = append(steps, appendingCapped(100)(conn, key))
	}
	appended, err := during(steps, func() error {
		if err := h.start(node); err != nil {
			return err
		}
		return rig.Eventually(30*time.Minute, h.cluster.WaitHealthy)
	})
	if err != nil {
		return err
	}
	h.checkTime("a new replica catches up, under appends of "+perSecond(appended), appended.Elapsed, 30*time.Minute)
	return nil
}
