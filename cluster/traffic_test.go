package cluster

import (
	"testing"
	"time"
)

func writes(count float64, bucket LatencyBucket) Traffic {
	return Traffic{Writes: Flow{Commands: count, Took: map[LatencyBucket]float64{bucket: count}}}
}

func TestTrafficIsSpreadOverMissedSecondsAndBounded(t *testing.T) {
	var h trafficHistory
	h.note(writes(10, 0), writes(40, 0), 100, 103)
	if s := h.seconds; len(s) != 3 || s[0].Unix != 101 || s[2].Writes.Commands != 10 || s[2].Writes.Took[0] != 10 {
		t.Errorf("got %+v", s)
	}
	if h.note(writes(40, 0), writes(40, 0), 103, 1e9); len(h.seconds) != trafficSeconds {
		t.Errorf("%d seconds are kept", len(h.seconds))
	}
}

func TestTrafficAddsUpAcrossClocks(t *testing.T) {
	asked := time.Unix(1000, 0)
	merged := mergeTraffic([]*trafficReport{
		{asked, []TrafficSecond{{999, writes(98, 3)}, {1000, writes(5, 3)}}},
		{asked.Add(time.Hour), []TrafficSecond{{999 + 3600, writes(2, 6)}}},
	}, asked)
	if len(merged) != 1 || merged[0].Writes.Commands != 100 {
		t.Fatalf("got %+v", merged)
	}
	if p99, _ := merged[0].Writes.Quantile(0.99); p99 != 7500*time.Microsecond {
		t.Errorf("halfway through the bucket of 5 to 10 ms is not %v", p99)
	}
	if _, known := merged[0].Reads.Quantile(0.5); known {
		t.Error("no reads have a latency")
	}
}
