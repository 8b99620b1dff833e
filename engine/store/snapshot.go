package store

import "github.com/cockroachdb/pebble/v2"

// Snapshot is the store as it was at one moment. It may outlive the store.
type Snapshot struct {
	reader Reader
	frozen *pebble.Snapshot
}

// Snapshot freezes the present state.
func (s *Store) Snapshot() *Snapshot {
	_ = s.awaitTransit() // Read reports a failure
	s.sortIn()
	frozen := s.db.NewSnapshot()
	snapshot := &Snapshot{Reader{pending{s.points.Copy(), s.ranges.Copy()}, frozen, s, false}, frozen}
	s.snapshots.Store(snapshot, nil)
	return snapshot
}

// Read runs read, or fails if the store has closed. Close waits for read, so it must be brief.
func (n *Snapshot) Read(read func(*Reader) error) error {
	return n.reader.store.use(func() error { return read(&n.reader) })
}

// Close releases the snapshot.
func (n *Snapshot) Close() {
	// After the store has closed or failed, there is nothing left to release.
	_ = n.reader.store.use(n.release)
}

func (n *Snapshot) release() error {
	if _, open := n.reader.store.snapshots.LoadAndDelete(n); !open {
		return nil
	}
	return n.frozen.Close()
}
