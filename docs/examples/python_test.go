//go:build heavy

package examples

import (
	"testing"

	"braid/jepsen/rig"
)

func TestEventStoreInPython(t *testing.T) {
	checkEventStore(rig.NewWorld(t), "python3", "python/event_store.py")
}

func TestJobQueueInPython(t *testing.T) {
	checkJobQueue(rig.NewWorld(t), "python3", "python/job_queue.py")
}
