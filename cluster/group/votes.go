package group

import (
	"fmt"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const ballotKey = "ballot"

// ballot is stored as one value, so that no crash pairs the term of one vote
// with the candidate of another.
type ballot struct {
	Self      Member
	Term      uint64
	VoteTerm  uint64
	Candidate string
}

// votes has one writer at a time, and readers that never wait for it.
type votes struct {
	file   *boltFile
	ballot atomic.Pointer[ballot]
}

func loadVotes(file *boltFile, self Member) (*votes, error) {
	var b ballot
	err := file.read(func(store *raftboltdb.BoltStore) (err error) {
		b, err = getValue[ballot](store, file.path, ballotKey)
		return err
	})
	if err != nil {
		return nil, err
	}
	if b.Self != self {
		return nil, damaged(file.path, fmt.Errorf("belongs to replica %s, not %s", b.Self, self))
	}
	v := &votes{file: file}
	v.ballot.Store(&b)
	return v, nil
}

func (v *votes) term() uint64 { return v.ballot.Load().Term }

func (v *votes) save(b ballot) error {
	err := v.file.write(func(store *raftboltdb.BoltStore) error { return putValue(store, ballotKey, b) })
	if err == nil {
		v.ballot.Store(&b)
	}
	return err
}

func (v *votes) setTerm(term uint64) error {
	b := *v.ballot.Load()
	b.Term = term
	return v.save(b)
}

func (v *votes) setVote(term uint64, candidate string) error {
	b := *v.ballot.Load()
	b.VoteTerm, b.Candidate = term, candidate
	return v.save(b)
}
