package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"braid/jepsen/rig"
)

// A ledger works on one stream, and records what the servers told it.
type ledger struct {
	key    string
	rounds atomic.Int64 // that went without an error
	sent   int

	entries map[string]string // by ID, the value of each entry that was acknowledged or read
	pending map[string]bool   // delivered, and XACK was never sent
	acked   map[string]bool   // XACK was answered
	twice   []string          // delivered more than once
}

func newLedger(key string) *ledger {
	return &ledger{key: key, entries: map[string]string{}, pending: map[string]bool{}, acked: map[string]bool{}}
}

// work goes from one address to the next at each failure, and never sends a value again.
func (l *ledger) work(ctx context.Context, addrs []string) {
	for i := 0; ctx.Err() == nil; i++ {
		if conn, err := rig.Dial(addrs[i%len(addrs)]); err == nil {
			for ctx.Err() == nil && l.round(conn) == nil {
				l.rounds.Add(1)
			}
			_ = conn.Close()
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// round appends a pipeline, reads it in a group, and acknowledges every other entry.
func (l *ledger) round(conn *rig.Conn) error {
	const pipeline = 10
	first := l.sent
	for ; l.sent < first+pipeline; l.sent++ {
		conn.Queue("XADD", l.key, "*", "n", strconv.Itoa(l.sent))
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	var refused error
	for n := first; n < l.sent; n++ {
		id, err := conn.Receive()
		if err != nil {
			return err
		}
		if refused = id.Err(); refused == nil {
			l.entries[id.Text] = strconv.Itoa(n)
		}
	}
	if refused != nil {
		return refused
	}

	streams, err := conn.Call("XREADGROUP", "GROUP", "g", "c", "STREAMS", l.key, ">")
	if err != nil || streams.Nil {
		return errors.Join(err, errors.New("nothing was delivered"))
	}
	var ids []string
	for i, entry := range streams.Items[0].Items[1].Items {
		id := entry.Items[0].Text
		if l.pending[id] || l.acked[id] {
			l.twice = append(l.twice, id)
		}
		if _, known := l.entries[id]; !known {
			l.entries[id] = entry.Items[1].Field("n").Text
		}
		if i%2 == 0 {
			ids = append(ids, id)
		} else {
			l.pending[id] = true
		}
	}
	if _, err := conn.Call(append([]string{"XACK", l.key, "g"}, ids...)...); err != nil {
		return err
	}
	for _, id := range ids {
		l.acked[id] = true
	}
	return nil
}

// audit compares the ledger with the stream's entries, by ID, and its pending list.
func (l *ledger) audit(entries map[string]string, pending map[string]bool) error {
	if len(l.twice) > 0 {
		return fmt.Errorf("%v were delivered twice", l.twice)
	}
	for id, value := range l.entries {
		if entries[id] != value {
			return fmt.Errorf("entry %s was %q and is %q", id, value, entries[id])
		}
	}
	idOf := map[string]string{}
	for id, value := range entries {
		if idOf[value] != "" {
			return fmt.Errorf("%q was sent once, and is both %s and %s", value, id, idOf[value])
		}
		idOf[value] = id
	}
	for id := range l.pending {
		if !pending[id] {
			return fmt.Errorf("%s is no longer pending", id)
		}
	}
	for id := range l.acked {
		if pending[id] {
			return fmt.Errorf("%s was acknowledged and is pending", id)
		}
	}
	return nil
}

func (w world) audit(l *ledger, conn *rig.Conn) {
	w.Helper()
	entries, pending := map[string]string{}, map[string]bool{}
	for _, entry := range w.call(conn, "XRANGE "+l.key+" - +").Items {
		entries[entry.Items[0].Text] = entry.Items[1].Field("n").Text
	}
	for _, entry := range w.call(conn, "XPENDING "+l.key+" g - + 1000000000").Items {
		pending[entry.Items[0].Text] = true
	}
	w.Must(l.audit(entries, pending))
}

func TestAuditFindsEachKindOfLoss(t *testing.T) {
	l := newLedger("k")
	l.entries["1-1"], l.entries["1-2"], l.acked["1-1"], l.pending["1-2"] = "0", "1", true, true
	for fault, plant := range map[string]func(entries map[string]string, pending map[string]bool){
		"":                     func(entries map[string]string, _ map[string]bool) { entries["1-3"] = "2" },
		"lost entry":           func(entries map[string]string, _ map[string]bool) { delete(entries, "1-1") },
		"changed entry":        func(entries map[string]string, _ map[string]bool) { entries["1-1"] = "9" },
		"duplicate":            func(entries map[string]string, _ map[string]bool) { entries["1-3"] = "1" },
		"lost acknowledgement": func(_ map[string]string, pending map[string]bool) { pending["1-1"] = true },
		"lost pending entry":   func(_ map[string]string, pending map[string]bool) { clear(pending) },
	} {
		entries, pending := maps.Clone(l.entries), maps.Clone(l.pending)
		plant(entries, pending)
		if err := l.audit(entries, pending); (err == nil) != (fault == "") {
			t.Errorf("%q: got %v", fault, err)
		}
	}
}
