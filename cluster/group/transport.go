package group

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

var (
	_ raft.Transport   = (*instance)(nil)
	_ raft.WithPreVote = (*instance)(nil) // or Raft quietly does without pre-votes
)

func (in *instance) Consumer() <-chan raft.RPC { return in.inbox }

func (in *instance) LocalAddr() raft.ServerAddress { return in.group.config.Self.address() }

func (*instance) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (*instance) DecodePeer(address []byte) raft.ServerAddress { return raft.ServerAddress(address) }

// SetHeartbeatHandler ignores the handler, which would change the term beside
// Raft's loop, and can make logs diverge.
func (*instance) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines. Entries are batches, so few are in flight, and
// a pipeline would put two more goroutines on each one's path.
func (*instance) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// TimeoutNow is never called: Transfer does without Raft's leadership transfer,
// which can block writes for good after it has timed out.
func (*instance) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

func (in *instance) follower(id raft.ServerID, term uint64) (*follower, error) {
	if t := in.group.tenure.Load(); t != nil && t.term == term {
		if f := t.follower(memberOf(id)); f != nil {
			return f, nil
		}
	}
	return nil, ErrNotLeader
}

func (in *instance) AppendEntries(id raft.ServerID, _ raft.ServerAddress, args *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	*result = raft.AppendEntriesResponse{}
	f, err := in.follower(id, args.Term)
	if err != nil {
		return err
	}
	var answer reply
	if args.PrevLogEntry == 0 && len(args.Entries) == 0 {
		answer, err = f.heartbeat()
	} else {
		answer, err = f.append(args)
	}
	*result = raft.AppendEntriesResponse{Term: answer.term, LastLog: answer.last.Index, Success: answer.ok, NoRetryBackoff: true}
	return err
}

func (in *instance) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, args *raft.InstallSnapshotRequest, result *raft.InstallSnapshotResponse, _ io.Reader) error {
	*result = raft.InstallSnapshotResponse{}
	f, err := in.follower(id, args.Term)
	if err != nil {
		return err
	}
	answer, err := f.install(args.LastLogIndex)
	*result = raft.InstallSnapshotResponse{Term: answer.term, Success: answer.ok}
	return err
}

func (in *instance) RequestVote(id raft.ServerID, _ raft.ServerAddress, args *raft.RequestVoteRequest, result *raft.RequestVoteResponse) error {
	r := request{kind: kindVote, term: args.Term, at: position{args.LastLogIndex, args.LastLogTerm}}
	if args.LeadershipTransfer {
		r.kind = kindForcedVote
	}
	answer, err := in.group.linkTo(memberOf(id)).call(in.ctx, &r, voteTimeout)
	*result = raft.RequestVoteResponse{Term: answer.term, Granted: answer.ok}
	return err
}

func (in *instance) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, args *raft.RequestPreVoteRequest, result *raft.RequestPreVoteResponse) error {
	r := request{kind: kindPreVote, term: args.Term, at: position{args.LastLogIndex, args.LastLogTerm}}
	answer, err := in.group.linkTo(memberOf(id)).call(in.ctx, &r, voteTimeout)
	*result = raft.RequestPreVoteResponse{Term: answer.term, Granted: answer.ok}
	return err
}
