package cluster

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// receipts tells a node what became of a request that it forwarded to a leader
// that then fell silent. The request bears a token into the log, and is good for
// one term. If the local replica reaches a later term without meeting the
// token, the request never took effect and can be sent again.
type receipts struct {
	mu      sync.Mutex
	met     map[uint64]bool
	term    uint64        // of the last entry applied
	newTerm chan struct{} // closed when term rises
}

// issue returns a token to look out for, until it is dropped.
func (rs *receipts) issue() uint64 {
	token := rand.Uint64() | 1
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.met == nil {
		rs.met = map[uint64]bool{}
	}
	rs.met[token] = false
	return token
}

func (rs *receipts) drop(token uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.met, token)
}

func (rs *receipts) mark(token uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if _, ours := rs.met[token]; ours {
		rs.met[token] = true
	}
}

// markAll is for when entries are skipped, any of which may have held a token.
func (rs *receipts) markAll() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for token := range rs.met {
		rs.met[token] = true
	}
}

func (rs *receipts) reachTerm(term uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if term > rs.term {
		rs.term = term
		if rs.newTerm != nil {
			close(rs.newTerm)
			rs.newTerm = nil
		}
	}
}

// neverApplied waits a while for proof that the request with token, sent in term, had no effect.
func (rs *receipts) neverApplied(ctx context.Context, token, term uint64) bool {
	timeout := time.After(holdTime)
	for {
		rs.mu.Lock()
		if rs.newTerm == nil {
			rs.newTerm = make(chan struct{})
		}
		met, passed, newTerm := rs.met[token], rs.term > term, rs.newTerm
		rs.mu.Unlock()
		if met || passed {
			return !met
		}
		select {
		case <-newTerm:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}
