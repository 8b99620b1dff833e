//go:build heavy

package scenarios

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// ledger records the appends that a scenario makes itself, at moments that the workload cannot aim at.
// It is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	// answers holds, by key and value, the reply to each append: the zero Reply if none came.
	answers map[string]map[string]rig.Reply
}

// adds returns appends whose values are new.
func (l *ledger) adds(key string, count int) (commands [][]string) {
	for range count {
		command := []string{"XADD", key, "*", "value", rand.Text()}
		l.record(command, rig.Reply{})
		commands = append(commands, command)
	}
	return commands
}

func (l *ledger) record(add []string, reply rig.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, value := add[1], add[len(add)-1]
	if l.answers == nil {
		l.answers = map[string]map[string]rig.Reply{}
	}
	if l.answers[key] == nil {
		l.answers[key] = map[string]rig.Reply{}
	}
	l.answers[key][value] = reply
}

// compare checks a whole stream against what its writers were told.
func (l *ledger) compare(key string, entries rig.Reply) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unseen, previous := maps.Clone(l.answers[key]), "0-0"
	for _, entry := range entries.Items {
		id, value := entry.Items[0].Text, entry.Items[1].Field("value").Text
		answer, known := unseen[value]
		switch {
		case !known:
			return fmt.Errorf("%s %s holds %q, which is there twice or was never written", key, id, value)
		case isRefusal(answer):
			return fmt.Errorf("%s %s was refused with %v", key, id, answer)
		case answer.Kind == rig.Bulk && answer.Text != id:
			return fmt.Errorf("%s %s was acknowledged as %s", key, id, answer.Text)
		case compareIDs(id, previous) <= 0:
			return fmt.Errorf("%s %s follows %s", key, id, previous)
		}
		delete(unseen, value)
		previous = id
	}
	for _, answer := range unseen {
		if answer.Kind == rig.Bulk {
			return fmt.Errorf("%s %s was acknowledged and is lost", key, answer.Text)
		}
	}
	return nil
}

func compareIDs(a, b string) int {
	var aMs, aSeq, bMs, bSeq uint64
	_, _ = fmt.Sscanf(a+" "+b, "%d-%d %d-%d", &aMs, &aSeq, &bMs, &bSeq) // what is no ID sorts first
	return cmp.Or(cmp.Compare(aMs, bMs), cmp.Compare(aSeq, bSeq))
}

// commit appends entries that must be acknowledged, and returns the last one's value.
func (s *scenario) commit(key string, count int) (lastValue string) {
	s.t.Helper()
	adds := s.ledger.adds(key, count)
	for i, reply := range s.run(key, adds...) {
		s.ledger.record(adds[i], reply)
	}
	return adds[count-1][4]
}

// attempt sends appends that may fail, and counts those acknowledged. It is safe for concurrent use.
func (s *scenario) attempt(addr string, timeout time.Duration, count int) (acknowledged int) {
	adds := s.ledger.adds(orders, count)
	replies, _ := s.call(addr, timeout, adds...) // the ledger takes no reply as an unknown outcome
	for i, reply := range replies {
		if s.ledger.record(adds[i], reply); reply.Kind == rig.Bulk {
			acknowledged++
		}
	}
	return acknowledged
}

// mustServeNothing checks for a while that no port of the nodes takes a write or answers a read of orders.
func (s *scenario) mustServeNothing(nodes ...*chaos.Node) {
	s.t.Helper()
	var probes sync.WaitGroup
	for _, n := range nodes {
		s.eventually(func() error { return s.probe(n, "/livez") })
	}
	end := time.Now().Add(severalElections)
	repeat := func(served func() bool, what string) {
		probes.Go(func() {
			for ; time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				if served() {
					s.t.Errorf("%s with no sound majority", what)
					return
				}
			}
		})
	}
	for _, addr := range clientAddrs(nodes...) {
		repeat(func() bool { return s.attempt(addr, time.Second, 1) > 0 }, addr+" acknowledged a write")
		repeat(func() bool {
			replies, err := s.call(addr, time.Second, words("XRANGE %s - +", orders))
			return err == nil && replies[0].Kind != rig.Error
		}, addr+" answered a read")
	}
	probes.Wait()
	for _, n := range nodes {
		s.must(n.Alive())
	}
}

// audit reads the ledger's streams back. A read may fail for a while, but may never be wrong.
func (s *scenario) audit() {
	s.t.Helper()
	for key := range s.ledger.answers {
		var entries rig.Reply
		s.eventually(func() (err error) {
			entries, err = s.leader(key).Call(rig.Patience, "XRANGE", key, "-", "+")
			return err
		})
		s.must(s.ledger.compare(key, entries))
	}
}

// noise is text that does not compress.
func noise(sizeBytes int) string {
	bytes := make([]byte, sizeBytes)
	_, _ = rand.Read(bytes) // never fails
	return string(bytes)
}

const bulkEntryBytes = 16 << 10

// fill gives a new stream that much data, outside the ledger, in entries 1-0, 2-0 and so on.
func (s *scenario) fill(key string, sizeBytes int) (entries int) {
	s.t.Helper()
	for entries*bulkEntryBytes < sizeBytes {
		var adds [][]string
		for len(adds) < 64 && entries*bulkEntryBytes < sizeBytes {
			entries++
			adds = append(adds, []string{"XADD", key, strconv.Itoa(entries) + "-0", "bulk", noise(bulkEntryBytes)})
		}
		s.run(key, adds...)
	}
	return entries
}

func TestLedgerFindsEachKindOfHarm(t *testing.T) {
	bulk := func(text string) rig.Reply { return rig.Reply{Kind: rig.Bulk, Text: text} }
	var l ledger
	l.record(words("XADD s * value first"), bulk("9-0"))
	l.record(words("XADD s * value second"), bulk("10-0"))
	l.record(words("XADD s * value unanswered"), rig.Reply{})
	l.record(words("XADD s * value refused"), rig.Reply{Kind: rig.Error, Text: "CLUSTERDOWN no leader"})
	compare := func(stream string) error {
		var entries rig.Reply
		for pair := range slices.Chunk(words("%s", stream), 2) {
			fields := rig.Reply{Kind: rig.Array, Items: []rig.Reply{bulk("value"), bulk(pair[1])}}
			entries.Items = append(entries.Items, rig.Reply{Items: []rig.Reply{bulk(pair[0]), fields}})
		}
		return l.compare("s", entries)
	}
	if err := errors.Join(compare("9-0 first 10-0 second"), compare("9-0 first 10-0 second 11-0 unanswered")); err != nil {
		t.Error(err)
	}
	for _, harmed := range []string{
		"9-0 first",
		"9-0 first 10-1 second",
		"10-0 second 9-0 first",
		"9-0 first 10-0 second 11-0 refused",
		"9-0 first 10-0 second 11-0 invented",
		"9-0 first 10-0 second 11-0 unanswered 12-0 unanswered",
	} {
		if compare(harmed) == nil {
			t.Errorf("%s passed", harmed)
		}
	}
}
