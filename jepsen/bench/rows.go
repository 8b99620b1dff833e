package main

import (
	"fmt"
	"slices"
	"time"

	"braid/jepsen/bench/load"
)

// A row is one kind of work, and what Braid should achieve at it.
type row struct {
	name, title string
	work        workload
	plainWork   workload // what braidPlain does instead
	goals       []goal
	held        bool // Braid runs for --hold
	readOnly    bool // runs change nothing, so they share their servers and data
}

// A goal is a ratio between Braid, with one shard, and the best of some peers. Higher is better.
type goal struct {
	metric  metric
	against []peer
	// within stands in for the peers, as a latency to compare with.
	within    time.Duration
	must, aim float64
	// mustSharded is for three shards, where zero sets no target.
	mustSharded float64
	// viaProxy measures braidProxy instead of Braid's leaders.
	viaProxy bool
}

var (
	durableRedis = []peer{redisDurable}
	durablePeers = []peer{redisDurable, natsDurable}

	appendGoal = goal{against: durableRedis, must: 2, aim: 3, mustSharded: 1.7}
	heldGoals  = []goal{{against: durablePeers, must: 2.5, aim: 3.5}, {against: []peer{redisNoWait}, must: 1}}
	otherGoals = []goal{{against: durableRedis, must: 1.5, aim: 3}}
	cellGoals  = []goal{{against: durableRedis, must: 1, aim: 2}}
)

func allRows() []row {
	return []row{
		{name: "xadd", title: "XADD, 12 x 100", work: usualAppends(12, 100, trim{}), goals: []goal{appendGoal}},
		{name: "proxy", title: "XADD, 12 x 100, through a follower's proxy port", work: usualAppends(12, 100, trim{}),
			goals: []goal{{viaProxy: true, against: []peer{braid}, must: 0.6}}},
		{name: "held", title: "XADD, 12 x 100, held", held: true, work: usualAppends(12, 100, trim{}),
			goals: slices.Concat([]goal{appendGoal}, heldGoals)},
		{name: "held-6x500", title: "XADD, 6 x 500, held", held: true, work: usualAppends(6, 500, trim{}), goals: heldGoals},
		capped("held-maxlen", 12, 100, true),
		capped("held-maxlen-6x500", 6, 500, true),
		capped("held-exact", 12, 100, false),
		capped("held-exact-6x500", 6, 500, false),
		{name: "unpipelined", title: "XADD, 48 x 1", work: usualAppends(48, 1, trim{}),
			goals: []goal{{against: durablePeers, must: 1.7, aim: 2.5}}},
		{name: "latency", title: "XADD, one connection", work: appends{connections: 1, pipeline: 1, streams: 1, shape: load.Usual.Entry}.prepare,
			goals: []goal{{metric: p50, against: durablePeers, must: 1, aim: 2}}},
		{name: "delivery", title: "Append to a blocked group reader, 5,000 a second", work: delivery,
			goals: []goal{{metric: p50, against: durablePeers, must: 1, aim: 2}, {metric: p99, against: durablePeers, must: 1, aim: 2}}},
		{name: "consume", title: "XREADGROUP COUNT 100, then XACK", work: overRESP(consume),
			goals: []goal{{against: durableRedis, must: 3, aim: 5}}},
		{name: "xautoclaim", title: "XAUTOCLAIM COUNT 100, 12 x 10", work: overRESP(autoclaim), goals: otherGoals},
		{name: "set", title: "SET NX EX of 16 B, 12 x 100", work: overRESP(setIfAbsent), goals: otherGoals},
		{name: "hset", title: "HSET, 12 x 100", work: overRESP(setFields), goals: otherGoals},
		{name: "multi", title: "MULTI of XADD and HSET, 12 x 100", work: overRESP(transactions), goals: otherGoals},
		{name: "xrange", title: "XRANGE COUNT 1000, recent", readOnly: true, work: overRESP(readRecent),
			goals: []goal{{against: []peer{redisAlone}, must: 1, aim: 2}}},
		{name: "xrange-disk", title: "XRANGE COUNT 1000, from disk", readOnly: true, work: overRESP(readFromDisk),
			goals: []goal{{against: []peer{redisAlone}, must: 0.5, aim: 1}}},
		cell("size-16b", "XADD of 16 B, 12 x 100", 100, load.Lanes, load.Sized(1, 16)),
		cell("size-4k", "XADD of 4 KiB, 12 x 100", 100, load.Lanes, load.Sized(1, 4<<10)),
		cell("size-1m", "XADD of 1 MiB, 12 x 1", 1, load.Lanes, load.Sized(1, 1<<20)),
		cell("fields-50", "XADD of 50 fields of 16 B, 12 x 100", 100, load.Lanes, load.Sized(50, 16)),
		cell("streams-1", "XADD to 1 stream, 12 x 100", 100, 1, load.Usual.Entry),
		cell("streams-100k", "XADD to 100,000 streams, 12 x 100", 100, 100_000, load.Usual.Entry),
		beyond("xappend", "XAPPEND of 1 entry, 12 x 100, on 1,200 streams", 0.8, events{batch: 1}.checked, events{batch: 1}.unchecked),
		beyond("xappend-batch", "XAPPEND of 10 entries, 12 x 10, on 120 streams", 0.8, events{batch: 10}.checked, events{batch: 10}.unchecked),
		beyond("policy", "XREADGROUP COUNT 100, then XACK, under a policy", 0.9, underPolicy(consume, 1_000_000), overRESP(consume)),
		beyond("policy-trimming", "100 XADDs, XREADGROUP, XACK, under a policy that trims", 0.9, underPolicy(flow, 10_000), overRESP(flow)),
		{name: "lateness", title: "Lateness of 1,000 due entries a second, with a million waiting", work: overRESP(lateness),
			goals: []goal{{metric: p99, within: 50 * time.Millisecond, must: 1, mustSharded: 1}}},
	}
}

func usualAppends(connections, pipeline int, trim trim) workload {
	return appends{connections, pipeline, load.Lanes, load.Usual.Entry, trim}.prepare
}

func capped(name string, connections, pipeline int, approximate bool) row {
	option := "MAXLEN"
	if approximate {
		option += " ~"
	}
	title := fmt.Sprintf("XADD %s %d, %d x %d, held", option, load.Usual.MaxLen, connections, pipeline)
	work := usualAppends(connections, pipeline, trim{maxLen: load.Usual.MaxLen, approximate: approximate})
	return row{name: name, title: title, held: true, work: work, goals: heldGoals}
}

// beyond compares one of Braid's own commands with the plain way to do the same work.
func beyond(name, title string, must float64, work, plainWork workload) row {
	return row{name: name, title: title, work: work, plainWork: plainWork, goals: []goal{{against: []peer{braidPlain}, must: must}}}
}

func (r row) workOf(p peer) workload {
	if p == braidPlain {
		return r.plainWork
	}
	return r.work
}

func cell(name, title string, pipeline, streams int, shape load.Shape) row {
	work := appends{connections: 12, pipeline: pipeline, streams: streams, shape: shape}
	return row{name: name, title: title, work: work.prepare, goals: cellGoals}
}

// subjects returns the form of Braid that the goal is about, and its three-shard twin if it has one.
func (g goal) subjects() []peer {
	if g.viaProxy {
		return []peer{braidProxy}
	}
	if slices.Contains(g.against, braidPlain) {
		return []peer{braid}
	}
	return []peer{braid, braidSharded}
}

// peers lists everyone that the row's goals name.
func (r row) peers() []peer {
	var peers []peer
	for _, goal := range r.goals {
		for _, p := range slices.Concat(goal.subjects(), goal.against) {
			if !slices.Contains(peers, p) {
				peers = append(peers, p)
			}
		}
	}
	return peers
}

// metrics lists what the row's goals compare.
func (r row) metrics() []metric {
	var metrics []metric
	for _, goal := range r.goals {
		metrics = append(metrics, goal.metric)
	}
	return slices.Compact(metrics)
}
