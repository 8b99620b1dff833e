package group

import (
	"context"
	"fmt"
	"testing"
)

// BenchmarkPropose is the latency of one client, with three replicas on the real disk.
func BenchmarkPropose(b *testing.B) {
	for _, size := range []int{300, 32 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			leader := newRig(b, 3, onDisk).leader()
			data := command(size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				must(b, leader.Propose(data))
			}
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
