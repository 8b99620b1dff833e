package fsm

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
)

// recorder is a leader's Observer, or with reply.None a follower's.
type recorder struct {
	proto   reply.Proto
	replies [8]reply.Writer
	tokens  []uint64
	digest  uint64
	splits  int
}

func (r *recorder) Begin(uint64, Header) {
	for i := range r.replies {
		r.replies[i].Reset(r.proto)
	}
}
func (r *recorder) Replies(run int) *reply.Writer          { return &r.replies[run] }
func (r *recorder) Answered(_ int, token uint64)           { r.tokens = append(r.tokens, token) }
func (r *recorder) Blocked(int, *engine.Step)              {}
func (r *recorder) Signalled(*engine.Step, [][]byte, bool) {}
func (r *recorder) Applied(error)                          {}
func (r *recorder) Restoring()                             {}

func (r *recorder) Split(_ uint64, _ Split, giveUp func() error) error {
	r.splits++
	return giveUp()
}

func (r *recorder) Digest(_ uint64, _ Header, compute func(context.Context) (uint64, error)) {
	r.digest, _ = compute(context.Background())
}

func (r *recorder) text(run int) string {
	var out strings.Builder
	_ = r.replies[run].Emit(0, r.replies[run].Len(), func(b []byte) error { _, err := out.Write(b); return err })
	return out.String()
}

// pair is a leader and a follower, whose digests must agree after every entry.
type pair struct {
	t        *testing.T
	leader   recorder
	follower recorder
	machines []*Machine
	index    uint64
}

func newPair(t *testing.T, owned slots.Range) *pair {
	p := &pair{t: t, leader: recorder{proto: reply.RESP2}}
	for _, observer := range []*recorder{&p.leader, &p.follower} {
		memory := engine.NewMemory(16<<20, 1)
		store, err := engine.Open(engine.Options{Dir: "state", FS: vfs.NewMem(), Memory: memory, Create: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = store.Close(); memory.Close() })
		p.machines = append(p.machines, New(store, observer))
	}
	p.apply(1, Run{Commands: AppendCommand(nil, engine.Own(owned))})
	return p
}

func (p *pair) apply(builtInTerm uint64, runs ...Run) {
	p.t.Helper()
	p.index++
	p.leader.tokens = nil
	entry := Entry{Header: Header{Term: builtInTerm, NowMs: 1000, Digest: true}, Runs: runs}
	for _, m := range p.machines {
		if err := m.Apply(p.index, 1, entry.Encode()); err != nil || m.AppliedIndex() != p.index {
			p.t.Fatalf("at index %d: %v", m.AppliedIndex(), err)
		}
	}
	if p.leader.digest != p.follower.digest || p.leader.digest == 0 {
		p.t.Fatalf("digests %x and %x", p.leader.digest, p.follower.digest)
	}
}

func TestAnEntryBuiltForAnotherTermDoesNothing(t *testing.T) {
	p := newPair(t, slots.All)
	p.apply(7, Run{Commands: encode("SET k v")})
	p.apply(1, Run{Commands: encode("EXISTS k")})
	if got := p.leader.text(0); got != ":0\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAForeignSlotIsRefusedAtApply(t *testing.T) {
	own := slots.Of([]byte("mine"))
	p := newPair(t, slots.Range{First: own, Last: own})
	p.apply(1, Run{Commands: encode("SET theirs v", "SET mine v")})
	if got := p.leader.text(0); got != "-"+notOwnedReply+"\r\n+OK\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestStandingReadersAreFedInTheSameEntryOldestFirst(t *testing.T) {
	p := newPair(t, slots.All)
	p.apply(1, Run{Commands: encode("XGROUP CREATE s g $ MKSTREAM")})
	reader := func(token uint64, name string) Run {
		return Run{Standing: true, Token: token, Commands: encode("XREADGROUP GROUP g " + name + " BLOCK 0 STREAMS s >")}
	}
	p.apply(1, reader(1, "a"), reader(2, "b"), reader(3, "c"), Run{Token: 4, Commands: encode("XADD s 1-1 f v", "XADD s 2-2 f v")})
	first, second, third := p.leader.text(0), p.leader.text(1), p.leader.text(2)
	if !strings.Contains(first, "1-1") || strings.Contains(first, "2-2") || !strings.Contains(second, "2-2") || third != "" {
		t.Errorf("the readers got %q, %q and %q", first, second, third)
	}
	if !slices.Equal(p.leader.tokens, []uint64{1, 2, 4}) {
		t.Errorf("runs %v were answered", p.leader.tokens)
	}
}

func TestAMalformedEntryIsNotHalfApplied(t *testing.T) {
	p := newPair(t, slots.All)
	data := (&Entry{Header: Header{Term: 1}, Runs: []Run{{Commands: encode("SET k v")}, {Commands: []byte{9}}}}).Encode()
	if err := p.machines[0].Apply(2, 1, data); err == nil {
		t.Fatal("it was accepted")
	}
	p.apply(1, Run{Commands: encode("EXISTS k")})
	if got := p.leader.text(0); got != ":0\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestASplitCountsOnceAndOnlyInItsTerm(t *testing.T) {
	p := newPair(t, slots.All)
	m := p.machines[0]
	for i, step := range []struct {
		builtInTerm uint64
		splits      int
		last        slots.Slot
	}{{2, 0, slots.All.Last}, {1, 1, 99}, {1, 1, 99}} {
		entry := Entry{Header: Header{Term: step.builtInTerm}, Split: &Split{Child: 2, At: 100}}
		index := m.AppliedIndex() + 1
		if err := m.Apply(index, 1, entry.Encode()); err != nil {
			t.Fatal(err)
		}
		if owned, _ := m.Ownership(); p.leader.splits != step.splits || owned.Last != step.last || m.AppliedIndex() != index {
			t.Errorf("after entry %d: %d splits, and slots %s", i, p.leader.splits, owned)
		}
	}
}
