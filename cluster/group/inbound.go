package group

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
	"braid/transport/peer"
)

// caller is the replica at the far end of a connection.
type caller struct {
	Member
	header raft.RPCHeader
}

func newCaller(m Member) caller {
	id := []byte(m.String())
	return caller{m, raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}}
}

// serve answers the requests of one connection.
func (g *Group) serve(conn *peer.Conn, member Member) {
	defer context.AfterFunc(g.ctx, func() { _ = conn.Close() })()
	defer g.suspect(member)
	if t := g.tenure.Load(); t != nil {
		if f := t.follower(member); f != nil {
			wake.Poke(f.wakeHeartbeat) // it may be back
		}
	}
	from := newCaller(member)
	var out []byte
	for {
		frame, err := conn.Receive(nil) // never reused: entries keep it
		if err != nil {
			return
		}
		r, err := decodeRequest(frame)
		if err != nil {
			g.logger.Warn("dropped a connection", "replica", member, "error", err)
			return
		}
		answer, err := g.handle(from, &r)
		if err != nil || g.ctx.Err() != nil {
			return
		}
		if out = answer.encode(out); conn.Send(out) != nil {
			return
		}
	}
}

func (g *Group) handle(from caller, r *request) (reply, error) {
	switch r.kind {
	case kindStatus:
		return g.status(true), nil
	case kindPreVote, kindVote, kindForcedVote:
		return g.vote(from, r)
	}
	if !g.hear(from.Member, r.term) {
		return g.status(false), nil
	}
	var ok bool
	var err error
	switch r.kind {
	case kindHeartbeat:
		ok = true
		g.acceptHeartbeat(from, r)
	case kindAppend:
		ok, err = g.acceptAppend(from, r)
	case kindTakeOver:
		ok = g.log.lastPosition() == r.at && g.campaign(r.term)
	case kindChunk:
		ok, err = g.acceptChunk(r)
	case kindInstall:
		ok, err = g.acceptInstall(r)
	}
	answer := g.status(ok)
	if ok {
		// Raft would take a term that has risen since for a refusal.
		answer.term = r.term
	}
	return answer, err
}

// status never waits for Raft's loop.
func (g *Group) status(ok bool) reply {
	g.mu.Lock()
	defer g.mu.Unlock()
	return reply{
		ok: ok, leading: g.published.Leading, leaderless: g.leaderless(), term: g.published.Term,
		last: g.log.lastPosition(), commit: g.commitIndex(), clockNs: uint64(g.config.Clock().UnixNano()),
	}
}

// acceptHeartbeat does not wait for Raft's loop, so a slow disk here costs the
// leader nothing. The loop gets a copy, unless it has just heard from the leader.
func (g *Group) acceptHeartbeat(from caller, r *request) {
	g.keep.Store(r.keep)
	in := g.instance.Load()
	if in.raft.CurrentTerm() != r.term || in.raft.Leader() == "" || time.Since(in.raft.LastContact()) > heartbeatInterval/2 {
		in.offer(&raft.AppendEntriesRequest{RPCHeader: from.header, Term: r.term})
	}
}

func (g *Group) acceptAppend(from caller, r *request) (bool, error) {
	g.following.Lock()
	defer g.following.Unlock()
	g.catchUpIndex.CompareAndSwap(0, r.commit)
	in := g.instance.Load()
	for g.trailsFar(in.raft.CommitIndex()) {
		if !wake.Await(g.ctx, g.appliedMore, presenceTime) {
			return false, ErrStopped
		}
	}
	args := &raft.AppendEntriesRequest{
		RPCHeader: from.header, Term: r.term, PrevLogEntry: r.at.Index, PrevLogTerm: r.at.Term, Entries: r.entries,
		// Raft would commit up to its own last entry, which this leader may not have.
		LeaderCommitIndex: min(r.commit, r.at.Index+uint64(len(r.entries))),
	}
	// What the snapshot covers matches every leader's log. Raft would look for it
	// in its own, refuse, and be sent a checkpoint.
	if covered := g.log.snapshot().Index; r.at.Index <= covered {
		args.PrevLogEntry, args.PrevLogTerm = 0, 0
		args.Entries = r.entries[min(covered-r.at.Index, uint64(len(r.entries))):]
	}
	result, err := in.ask(args)
	return err == nil && result.Response.(*raft.AppendEntriesResponse).Success, err
}

func (g *Group) vote(from caller, r *request) (reply, error) {
	in := g.instance.Load()
	if r.kind == kindPreVote {
		// Raft may have timed out while its loop was busy, with the leader in good health.
		if state := g.State(); state.Leader != (Member{}) && state.Leader != from.Member {
			return g.status(false), nil
		}
		result, err := in.ask(&raft.RequestPreVoteRequest{RPCHeader: from.header, Term: r.term, LastLogIndex: r.at.Index, LastLogTerm: r.at.Term})
		if err != nil {
			return reply{}, err
		}
		response := result.Response.(*raft.RequestPreVoteResponse)
		return reply{ok: response.Granted, term: response.Term}, nil
	}
	// Raft refuses a candidate whose ID it does not know as a voter's. One with a
	// better log may have been promoted there, and nobody else could be elected.
	if r.at.compare(g.log.lastPosition()) > 0 {
		from.header.ID = nil
	}
	result, err := in.ask(&raft.RequestVoteRequest{
		RPCHeader: from.header, Term: r.term, LastLogIndex: r.at.Index, LastLogTerm: r.at.Term, LeadershipTransfer: r.kind == kindForcedVote,
	})
	if err != nil {
		return reply{}, err
	}
	response := result.Response.(*raft.RequestVoteResponse)
	return reply{ok: response.Granted, term: response.Term}, nil
}
