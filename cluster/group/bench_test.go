package group

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"
)

// BenchmarkPropose is the latency of one client, with three replicas on the real disk.
func BenchmarkPropose(b *testing.B) {
	for _, size := range []int{300, 32 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			leader := newRig(b, 3, onDisk).leader()
			data := command(size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				must(b, leader.Propose(data))
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Nanoseconds()), "median-ns")
		})
	}
}

func BenchmarkConfirm(b *testing.B) {
	leader := newRig(b, 3, onDisk).leader()
	term := leader.State().Term
	b.ReportAllocs()
	for b.Loop() {
		must(b, leader.Confirm(context.Background(), term))
	}
}
