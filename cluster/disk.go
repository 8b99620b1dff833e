package cluster

import (
	"sync/atomic"
	"time"

	"braid/internal/wake"
)

// cleanUpTime is how often a nearly full node cuts its logs and frees what was deleted.
const cleanUpTime = 3 * time.Second

// diskGuard tells when to stop adding data, while there is still room for the
// logs and compactions that deleting it takes.
type diskGuard struct {
	full      atomic.Bool
	freeBytes atomic.Int64
}

// reserveBytes is 5% of a disk, from 256 MiB to 1 GiB, and at most half of it.
func reserveBytes(totalBytes uint64) uint64 {
	return min(max(totalBytes/20, 256<<20), 1<<30, totalBytes/2)
}

func (n *Node) guardDisk() {
	var cleaned time.Time
	for pause := time.Duration(0); wake.Sleep(n.ctx, pause); {
		usage, err := n.dir.fs.GetDiskUsage(n.dir.root)
		if err != nil {
			n.fail(err)
			return
		}
		reserve, was := reserveBytes(usage.TotalBytes), n.disk.full.Load()
		if was {
			reserve += reserve / 8 // so that the answer does not flap
		}
		full := usage.AvailBytes < reserve
		n.disk.freeBytes.Store(int64(usage.AvailBytes))
		n.disk.full.Store(full)
		if full && !was {
			n.log.Warn("the disk is nearly full: commands that add data are refused", "dir", n.dir.root, "free_bytes", usage.AvailBytes)
		} else if was && !full {
			n.log.Info("the disk has room again", "dir", n.dir.root, "free_bytes", usage.AvailBytes)
		}
		if full && time.Since(cleaned) > cleanUpTime {
			_ = n.Snapshot() // a replica that cannot write reports that itself
			cleaned = time.Now()
		}
		pause = wake.UntilBeat(2 * tickTime)
	}
}
