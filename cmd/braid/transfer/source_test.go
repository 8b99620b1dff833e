package transfer

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"braid/engine/dump"
	"braid/engine/stream"
)

// samplePayload is Redis 8.8's DUMP of a stream whose third and first entries were released, in
// that order. Its idempotence records have names that are plain, numeric and compressed.
var samplePayload = func() string {
	payload, _ := hex.DecodeString(strings.Join(strings.Fields(`
		1b01100000082f79cd90000000000000000001c3293311330000001400030100010101816602000102200a05000181760204600a2015c00a0002600a
		0101ff03810000082f79cd900003810000082f79cd900001000003010167810000082f79cd90000303030000082f79cd900000000000000000010000
		000000000000070000082f79cd90000000000000000002ca25d9cea2010000010000082f79cd90000000000000000003000000000000000001010163
		ca25d9cea2010000ca25d9cea2010000010000082f79cd90000000000000000002020000082f79cd900000000000000000030000082f79cd90000000
		0000000000014064406402c290eefeff01c30932016161e02500016161810000082f79cd9000030270700203746f6b810000082f79cd900001c07b81
		0000082f79cd90000203000e007826927bea668049`), ""))
	return string(payload)
}()

type recorder struct {
	dump.Visitor
	lines []string
}

func (r *recorder) Pending(p dump.Pending) error {
	r.lines = append(r.lines, fmt.Sprintf("%s %v %v", p.Group, p.Released, p.Rows))
	return nil
}

func (r *recorder) Token(t dump.Token) error {
	r.lines = append(r.lines, fmt.Sprintf("%s %s %s", t.Producer, t.Token, t.ID))
	return nil
}

func TestAPayloadGivesWhatCommandsHide(t *testing.T) {
	var r recorder
	if err := decodePayload(samplePayload, &r); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"g true [{9000000000000-3 1} {9000000000000-1 7}]",
		"-70000 " + strings.Repeat("a", 50) + " 9000000000000-3", "pp tok 9000000000000-1", "pp 123 9000000000000-2",
	}
	if !slices.Equal(r.lines, want) {
		t.Errorf("got %q\nwant %q", r.lines, want)
	}
	for at := range samplePayload {
		if err := decodePayload(samplePayload[:at], new(recorder)); !errors.Is(err, errUnknownPayload) {
			t.Errorf("a cut at %d gave: %v", at, err)
		}
	}
}

func FuzzPayload(f *testing.F) {
	f.Add(samplePayload)
	f.Fuzz(func(t *testing.T, payload string) {
		if err := decodePayload(payload, new(recorder)); err != nil && !errors.Is(err, errUnknownPayload) {
			t.Fatal(err)
		}
	})
}

func TestFingerprintsSeeEveryDifference(t *testing.T) {
	a, b, one, two := []byte("a"), []byte("b"), stream.ID{Ms: 1}, stream.ID{Ms: 1, Seq: 1}
	window := stream.Window{Seconds: 1, Records: 1}
	record := func(add func(f *fingerprint) error) *fingerprint {
		f := newFingerprint(dump.Key{}, func(int) {})
		if err := add(f); err != nil {
			t.Fatal(err)
		}
		return f
	}
	all := []*fingerprint{newFingerprint(dump.Key{Kind: dump.Hash}, nil), newFingerprint(dump.Key{DeadlineMs: 1000}, nil)}
	for _, x := range [][]byte{a, b} {
		all = append(all, record(func(f *fingerprint) error { return f.Text(x) }))
		for _, y := range [][]byte{a, b} {
			all = append(all, record(func(f *fingerprint) error { return f.Field(x, y) }))
			all = append(all, record(func(f *fingerprint) error { return f.Consumer(dump.Consumer{Group: x, Name: y}) }))
		}
		for _, id := range []stream.ID{one, two} {
			all = append(all, record(func(f *fingerprint) error { return f.Entry(stream.Entry{ID: id, Fields: x}) }))
			for n := range int64(2) {
				rows := []stream.Row{{ID: id, Deliveries: n}}
				all = append(all, record(func(f *fingerprint) error { return f.Group(dump.Group{Name: x, LastDelivered: id, EntriesRead: n}) }))
				for _, p := range []dump.Pending{{Group: x, Rows: rows}, {Group: x, Consumer: a, Rows: rows}, {Group: x, Released: true, Rows: rows}} {
					all = append(all, record(func(f *fingerprint) error { return f.Pending(p) }))
				}
			}
		}
	}
	for _, h := range []dump.Header{{Window: window}, {Window: stream.Window{Seconds: 2, Records: 1}}, {LastID: one}, {MaxDeletedID: one}, {EntriesAdded: 1}} {
		all = append(all, record(func(f *fingerprint) error { return f.Header(h) }))
	}
	for i, f := range all {
		for j, other := range all {
			if f.matches(other) != (i == j) {
				t.Errorf("fingerprints %d and %d: matches is %v", i, j, f.matches(other))
			}
		}
	}
}

func TestBadSourcesDoNotShowThePassword(t *testing.T) {
	for _, text := range []string{"host:6379", "redis://:se/cret@host", "redis://:se#cret@host", "redis://:secret@host/x", "http://:secret@host", "redis://"} {
		if _, err := ParseSource(text); err == nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%s gave: %v", text, err)
		}
	}
	if options, err := ParseSource(" rediss://amy:p%40ss@host/2\n"); err != nil || options.Password != "p@ss" || options.DB != 2 || options.TLSConfig == nil {
		t.Errorf("got %+v, %v", options, err)
	}
}
