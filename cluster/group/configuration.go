package group

import (
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

type seat struct {
	Member
	Voter bool
}

// configuration is never changed once made.
type configuration struct {
	Index uint64 // of the entry that made it
	Seats []seat
}

func votersOf(members []Member) (c configuration) {
	for _, m := range members {
		c.Seats = append(c.Seats, seat{Member: m, Voter: true})
	}
	return c
}

func decodeConfiguration(entry *raft.Log) (c configuration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("entry %d: %v", entry.Index, cause)
		}
	}()
	c.Index = entry.Index
	for _, server := range raft.DecodeConfiguration(entry.Data).Servers {
		c.Seats = append(c.Seats, seat{Member: memberOf(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	return c, nil
}

func (c configuration) forRaft() (result raft.Configuration) {
	for _, s := range c.Seats {
		server := raft.Server{Suffrage: raft.Nonvoter, ID: s.serverID(), Address: s.address()}
		if s.Voter {
			server.Suffrage = raft.Voter
		}
		result.Servers = append(result.Servers, server)
	}
	return result
}

func (c configuration) has(m Member) bool {
	return slices.ContainsFunc(c.Seats, func(s seat) bool { return s.Member == m })
}

func (c configuration) isVoter(m Member) bool { return slices.Contains(c.Seats, seat{m, true}) }

func (c configuration) voters() []Member {
	voters := make([]Member, 0, len(c.Seats))
	for _, s := range c.Seats {
		if s.Voter {
			voters = append(voters, s.Member)
		}
	}
	return voters
}

func majority(voters []Member) int { return len(voters)/2 + 1 }
