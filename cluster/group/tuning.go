package group

import "time"

const (
	// raftTimeout is Raft's election timeout and its leader's lease.
	raftTimeout = 800 * time.Millisecond
	// heartbeatInterval outlasts Raft's own pause between heartbeats, of up to a fifth of raftTimeout.
	heartbeatInterval = raftTimeout / 4
	maxHeartbeatGap   = heartbeatInterval * 5 / 4
	// silenceLimit is when a follower gives its leader up, just ahead of Raft.
	silenceLimit = 700 * time.Millisecond
	// commitDelay is about how long after the last write followers hear that it committed.
	commitDelay = 20 * time.Millisecond
	// callTimeout bounds the calls whose answers do not wait for a disk.
	callTimeout = 2 * time.Second
	// redialInterval is the pause before a broken checkpoint transfer resumes.
	redialInterval = 250 * time.Millisecond
	// voteTimeout outlasts the longest election.
	voteTimeout = 2 * raftTimeout
	// presenceTime is how recently a follower must have answered to count as present.
	presenceTime = time.Second

	maxAppendEntries = 64
	// maxAppendBytes ends an append, after the entry that reaches it.
	maxAppendBytes = 2 << 20
	// A follower's machine may trail what has committed by so many bytes, which fit the
	// log's cache, and by about so much work. A failover waits for it.
	maxUnappliedBytes = 8 << 20
	maxUnappliedTime  = 500 * time.Millisecond
	// entryWeightBytes stands for what replaying an entry costs whatever its size.
	entryWeightBytes = 1 << 10
	// A snapshot waits for logPerDirtyByte times more log than it would save, up to
	// maxSnapshotDelay times the usual amount, unless that took maxReplayTime to apply.
	logPerDirtyByte, maxSnapshotDelay = 8, 4
	maxReplayTime                     = 1500 * time.Millisecond
)

// tuning holds the limits that differ for a Small group, or in tests.
type tuning struct {
	// snapshotBytes of log are usually applied between snapshots, and so replayed by a restart.
	snapshotBytes int64
	// absentBytes of log are kept for a replica that is away.
	absentBytes int64
	// laggingBytes are kept for one that is catching up, or twice its checkpoint if that is more.
	laggingBytes int64
	// A leader falls silent when a write to the log, or Machine.Apply, has taken this long.
	writeStall, applyStall time.Duration
	// writeTimeout more, and the replica fails.
	writeTimeout time.Duration
	// tidyInterval is how often an idle replica looks for disk space to give back.
	tidyInterval time.Duration
	// slack lengthens each wait after which a silent replica is given up, and
	// voteSlack the time that is left to an undecided election.
	slack, voteSlack time.Duration
}

func (t *tuning) electionTimeout() time.Duration { return raftTimeout + t.slack }

func (t *tuning) withSlack(slack time.Duration) *tuning {
	t.slack, t.voteSlack = slack, slack
	return t
}

func defaultTuning(small bool) *tuning {
	t := &tuning{
		snapshotBytes: 64 << 20, absentBytes: 256 << 20, laggingBytes: 1 << 30,
		writeStall: time.Second, applyStall: 5 * time.Second, writeTimeout: time.Minute,
		tidyInterval: 5 * time.Second,
	}
	if small {
		t.snapshotBytes, t.absentBytes, t.laggingBytes = 256<<10, 1<<20, 4<<20
	}
	return t
}
