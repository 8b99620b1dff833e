package group

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
)

// A leader of three commits with one follower, its partner. The other is sent
// small entries a moment later and several at a time, which spares it most of
// its wake-ups and syncs. A partner that stalls costs a write that moment.
const (
	gatherTime = 5 * time.Millisecond
	// gatherBytes are worth an append of their own.
	gatherBytes = 64 << 10
)

// canWait reports whether entries of that size are expected to commit without f.
func (f *follower) canWait(bytes int64) bool {
	partner := f.tenure.partner.Load()
	return bytes < gatherBytes && partner != nil && partner != f
}

// gather waits for more entries, if f can, and adds them to args.
func (f *follower) gather(args *raft.AppendEntriesRequest) {
	log := f.group.log
	if len(args.Entries) == 0 || !f.canWait(log.store.BytesAfter(args.PrevLogEntry)) {
		return
	}
	wake.Sleep(f.ctx, gatherTime)
	for len(args.Entries) < maxAppendEntries {
		next := new(raft.Log)
		// A later term's entries are another leader's to send.
		if !log.describe(args.PrevLogEntry+uint64(len(args.Entries))+1, next) || next.Term != f.tenure.term {
			return
		}
		args.Entries = append(args.Entries, next)
	}
}

// considerAsPartner follows an append that f has stored up to match, and that took so long.
func (f *follower) considerAsPartner(match uint64, took time.Duration) {
	// The average forgets a single slow sync within some tens of appends.
	average := time.Duration(f.roundTrip.Load())
	average += (took - average) / 8
	f.roundTrip.Store(int64(average))

	t := f.tenure
	partner := t.partner.Load()
	if partner == f || partner != nil && partner.read().match >= match && 2*average > time.Duration(partner.roundTrip.Load()) {
		return
	}
	if voters := f.group.log.latest().voters(); len(voters) == 3 && slices.Contains(voters, f.member) {
		t.partner.Store(f)
	}
}
