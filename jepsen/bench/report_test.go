package main

import (
	"encoding/xml"
	"testing"
	"time"

	"braid/jepsen/bench/load"
)

func runs(rates ...int64) []sample {
	var samples []sample
	for _, ops := range rates {
		latency := time.Second / time.Duration(ops)
		samples = append(samples, sample{Outcome: load.Outcome{Ops: ops, Elapsed: time.Second, Latencies: []time.Duration{latency}}})
	}
	return samples
}

func TestVerdicts(t *testing.T) {
	faster := goal{against: durablePeers, must: 2, aim: 3}
	sooner := goal{metric: p50, against: durablePeers, must: 1}
	punctual := goal{metric: p99, within: 10 * time.Millisecond, must: 1, mustSharded: 1}
	for _, test := range []struct {
		goal    goal
		samples map[peer][]sample
		want    string
	}{
		{faster, map[peer][]sample{braid: runs(1, 250, 900), redisDurable: runs(100), natsDurable: runs(50)}, "met"},
		{faster, map[peer][]sample{braid: runs(300), redisDurable: runs(100), natsDurable: runs(50)}, "aim met"},
		{faster, map[peer][]sample{braid: runs(300), redisDurable: runs(100), natsDurable: runs(200)}, "MISSED"},
		{faster, map[peer][]sample{braid: runs(300), redisDurable: runs(100)}, "incomplete"},
		{appendGoal, map[peer][]sample{braid: runs(300), braidSharded: runs(160), redisDurable: runs(100)}, "MISSED"},
		{sooner, map[peer][]sample{braid: runs(150), redisDurable: runs(100), natsDurable: runs(200)}, "MISSED"},
		{sooner, map[peer][]sample{braid: runs(250), redisDurable: runs(100), natsDurable: runs(200)}, "met"},
		{punctual, map[peer][]sample{braid: runs(101), braidSharded: runs(200)}, "met"},
		{punctual, map[peer][]sample{braid: runs(99), braidSharded: runs(200)}, "MISSED"},
	} {
		measured := result{row{title: "a < b", goals: []goal{test.goal}}, test.samples}
		if c := measured.compare(test.goal); c.verdict() != test.want {
			t.Errorf("%+v: got %s, want %s", c, c.verdict(), test.want)
		}
		if err := xml.Unmarshal([]byte(report{measured}.chart()), &struct{}{}); err != nil {
			t.Errorf("the chart is malformed: %v", err)
		}
	}
}
