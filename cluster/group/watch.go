package group

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"braid/internal/wake"
	"braid/transport/peer"
)

const (
	// A replica without a leader polls the voters every pollInterval at first,
	// and every slowPollInterval once that has led nowhere for eagerTime.
	pollInterval     = 20 * time.Millisecond
	slowPollInterval = 200 * time.Millisecond
	eagerTime        = 2 * time.Second
	// electionTime is left to an election that is under way.
	electionTime = 150 * time.Millisecond
	// founderTime is the head start of the founder that should lead a new group.
	founderTime = 400 * time.Millisecond
)

// leaderNews is what a replica last heard from a leader.
type leaderNews struct {
	leader      Member
	term        uint64
	at          time.Time
	suspectedAt time.Time // when the latest of its connections ended, if any has since
	lost        bool      // it is gone, silent, or no longer leads
}

// hear notes a message from the leader of term, and reports whether that is current.
func (g *Group) hear(leader Member, term uint64) (current bool) {
	g.update(func() {
		if current = term >= g.published.Term; current {
			g.heard = leaderNews{leader: leader, term: term, at: time.Now()}
		}
	})
	return current
}

// suspect notes that a connection from m has ended.
func (g *Group) suspect(m Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m == g.published.Leader {
		g.heard.suspectedAt = time.Now()
		wake.Poke(g.alert)
	}
}

// leaderless is called under g.mu. A replica that waits for its disk or its
// machine, or is installing a checkpoint, is no help in an election.
func (g *Group) leaderless() bool {
	allowed := electionTime
	if g.heard.term != g.published.Term {
		allowed += g.tuning.voteSlack
	}
	return g.published.Leader == Member{} && time.Since(g.votedAt) > allowed &&
		!g.writing.running() && !g.stalled() && g.instance.Load().ctx.Err() == nil
}

type opinion struct {
	from Member
	reply
	err   error
	asked time.Time
	heard time.Time
}

// poller asks other replicas for their status, without waiting for any.
type poller struct {
	group   *Group
	pending map[Member]bool
	answers chan opinion
}

// poll returns the answers that are fresh after pollInterval.
func (p *poller) poll(members []Member) map[Member]opinion {
	g := p.group
	for _, m := range members {
		if m == g.config.Self || p.pending[m] {
			continue
		}
		p.pending[m] = true
		go func() {
			o := opinion{from: m, asked: time.Now()}
			o.reply, o.err = g.linkTo(m).call(g.ctx, &request{kind: kindStatus}, callTimeout)
			o.heard = time.Now()
			select {
			case p.answers <- o:
			case <-g.ctx.Done():
			}
		}()
	}
	opinions, end := map[Member]opinion{}, time.After(pollInterval)
	for len(p.pending) > 0 {
		select {
		case o := <-p.answers:
			delete(p.pending, o.from)
			if time.Since(o.heard) < pollInterval {
				opinions[o.from] = o
			}
		case <-end:
			return opinions
		}
	}
	return opinions
}

// watch replaces a lost leader sooner than Raft's timers would, and fails the
// replica if a write hangs.
func (g *Group) watch() {
	p := poller{group: g, pending: map[Member]bool{}, answers: make(chan opinion)}
	started, silence := time.Now(), silenceLimit+g.tuning.slack
	ledAt, wait := started, time.Duration(0)
	for wake.Await(g.ctx, g.alert, wait) {
		g.failIfHung()
		var news leaderNews
		g.update(func() {
			g.heard.lost = g.heard.lost || time.Since(g.heard.at) >= silence
			news = g.heard
		})
		state, round := g.State(), time.Now()
		switch {
		case state.Leading:
			ledAt, wait = round, presenceTime
		case state.Leader != Member{} && news.suspectedAt.IsZero():
			ledAt, wait = round, silence-time.Since(news.at)
		case state.Leader != Member{}:
			if o, ok := p.poll([]Member{news.leader})[news.leader]; ok {
				g.judgeLeader(news, o)
			}
			wait = pollInterval - time.Since(round)
		default:
			if latest := g.log.latest(); latest.isVoter(g.config.Self) {
				voters := latest.voters()
				opinions := p.poll(voters)
				yields := state.Term <= 1 && g.rank(voters, g.config.Self) > 0 && time.Since(started) < founderTime+g.tuning.slack
				if !yields && g.shouldStand(voters, opinions) {
					g.campaign(state.Term)
				}
			}
			wait = pollInterval - time.Since(round)
			if time.Since(ledAt) > eagerTime {
				wait = slowPollInterval
			}
		}
	}
}

// judgeLeader settles a suspicion, unless there is newer news.
func (g *Group) judgeLeader(news leaderNews, o opinion) {
	g.update(func() {
		if g.heard == news {
			g.heard = news.after(o)
		}
	})
}

// after takes in a suspected leader's answer. A connection that was merely reset is no
// reason for an election, and a dial that fails some other way is no evidence.
func (news leaderNews) after(o opinion) leaderNews {
	switch {
	case o.asked.Before(news.suspectedAt): // it may have died since
	case errors.Is(o.err, peer.ErrGone) || o.err == nil && !o.leading:
		news.lost = true
	case o.err == nil:
		news.suspectedAt = time.Time{}
	}
	return news
}

// rank breaks ties between equal logs, differently in each group so that leaders spread.
func (g *Group) rank(voters []Member, m Member) int {
	n := len(voters)
	return (slices.Index(voters, m) + n - int(uint64(g.config.ID)%uint64(n))) % n
}

// shouldStand is a pre-vote that also picks the candidate: a majority must be
// without a leader, and this replica the best of them.
func (g *Group) shouldStand(voters []Member, opinions map[Member]opinion) bool {
	own, count := g.status(true), 1
	for _, m := range voters {
		o := opinions[m]
		if !o.leaderless {
			continue
		}
		if lead := o.last.compare(own.last); lead > 0 || lead == 0 && g.rank(voters, m) < g.rank(voters, g.config.Self) {
			return false
		}
		count++
	}
	return own.leaderless && count >= majority(voters)
}

// campaign starts an election at once, unless the replica has moved on from term.
func (g *Group) campaign(term uint64) bool {
	in, header := g.instance.Load(), raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	if state := g.State(); state.Term != term || state.Leading {
		return false
	}
	// A candidate would sit its election out. A newer term makes it a follower.
	if in.raft.State() == raft.Candidate {
		in.offer(&raft.AppendEntriesRequest{RPCHeader: header, Term: term + 1})
	}
	g.update(func() { g.votedAt = time.Now() })
	select {
	case in.inbox <- raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header}, RespChan: make(chan raft.RPCResponse, 1)}:
		return true
	case <-time.After(electionTime):
		return false
	}
}
