package group

import "github.com/hashicorp/raft"

// earlyAppend is an append that left before the leader's own write, so that the
// two syncs overlap. Raft would run them in series. It learns of the reply when
// it asks for the same append, which is after the leader has synced too.
type earlyAppend struct {
	request
	done   chan struct{}
	answer reply
	err    error
}

// sendEarly sends entries to the followers that have all before them.
func (t *tenure) sendEarly(entries []*raft.Log, bytes int) {
	r := request{kind: kindAppend, term: t.term, at: t.instance.group.log.lastPosition(), commit: t.committed(), entries: entries}
	t.each(func(f *follower) {
		if f.read().match != r.at.Index || f.early.Load() != nil || f.canWait(int64(bytes)) {
			return
		}
		early := &earlyAppend{request: r, done: make(chan struct{})}
		f.early.Store(early)
		go func() {
			early.answer, early.err = f.call(&early.request, 0)
			close(early.done)
		}()
	})
}

// collectEarly returns the reply to the first entries of args, if they went
// early, and shortens args to those.
func (f *follower) collectEarly(args *raft.AppendEntriesRequest) (answer reply, ok bool) {
	early := f.early.Load()
	if early == nil || len(args.Entries) == 0 {
		return reply{}, false
	}
	<-early.done
	f.early.Store(nil)
	if early.err != nil || early.at.Index != args.PrevLogEntry || len(early.entries) > len(args.Entries) {
		return reply{}, false
	}
	args.Entries = args.Entries[:len(early.entries)]
	return early.answer, true
}
