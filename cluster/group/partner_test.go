package group

import (
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestTheOtherFollowerSyncsLessAndStandsInForThePartner(t *testing.T) {
	r := newRig(t, 3)
	leader := r.leader()
	followers := r.others(leader)
	var syncs atomic.Int64
	for _, n := range followers {
		n.setFault(func(op errorfs.Op) error {
			if isSync(op) {
				syncs.Add(1)
			}
			return nil
		})
	}
	const proposals = 200
	eventually(t, "entries to share a follower's syncs", func() bool {
		syncs.Store(0)
		leader.propose(proposals, 100)
		return syncs.Load() < 2*proposals*9/10
	})

	for i, n := range followers {
		// While one is cut off, the other becomes the partner, and is then cut off in its turn.
		r.isolate(n)
		eventually(t, "the other is the partner", func() bool {
			leader.propose(1, 100) // a late reply from the one that is cut off can undo the change
			return leader.tenure.Load().partner.Load().member == followers[1-i].self
		})
		r.heal()
		r.settle()
	}
}
