package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/dump"
	"braid/engine/reply"
)

// startExport freezes some keys. The result reads their pieces.
func (h *harness) startExport(keys ...string) func() [][]byte {
	_, args := Export(words(strings.Join(keys, " ")))
	w, _ := h.start(args, ReadOnly)
	return func() (pieces [][]byte) {
		h.t.Helper()
		h.check(w.Walk(0, 1, func([]byte) error { return nil }, func(source reply.Source) error {
			return reply.Drain(source, h.proto, func(encoded []byte) error {
				return dump.EachPiece(encoded, func(p dump.Piece, own []byte) error {
					if len(p.Body) > 2*dump.PieceBytes {
						return fmt.Errorf("a piece has %d bytes", len(p.Body))
					}
					pieces = append(pieces, bytes.Clone(own))
					return nil
				})
			})
		}))
		return pieces
	}
}

func (h *harness) export(keys ...string) [][]byte { return h.startExport(keys...)() }

// loadPieces returns the last piece's reply.
func (h *harness) loadPieces(session string, pieces ...[]byte) (last string) {
	h.t.Helper()
	for _, piece := range pieces {
		_, args := Load([]byte(session), piece)
		if last = h.doArgs(args, 0); strings.HasPrefix(last, "-") {
			break
		}
	}
	return last
}

// How entries are divided into nodes and chunks is not copied.
var layoutFigures = regexp.MustCompile(`"radix-tree-(keys|nodes)" \d+`)

// contents is what clients can see of every key.
func (h *harness) contents() string {
	var all strings.Builder
	keys := h.do("KEYS *")
	for _, key := range words(keys[1 : len(keys)-1]) {
		for _, command := range []string{"PEXPIRETIME %q", "GET %q", "HGETALL %q", "XINFO STREAM %q FULL COUNT 0", "XSCHEDULE LIST %q", "XPOLICY GET %q"} {
			fmt.Fprintf(&all, "%q %s\n", key, h.do(fmt.Sprintf(command, key)))
		}
	}
	return layoutFigures.ReplaceAllString(all.String(), "")
}

func (h *harness) wantContents(want string) {
	h.t.Helper()
	got, at := h.contents(), 0
	if got == want {
		return
	}
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	h.t.Fatalf("the keys differ at byte %d\n got: %.300s\nwant: %.300s", at, got[max(at-150, 0):], want[max(at-150, 0):])
}

// fillLarge adds keys of several pieces, and records of several pieces.
func (h *harness) fillLarge() {
	long := strings.Repeat("0123456789", dump.PieceBytes/3)
	h.do("SETRANGE sparse 700000 end")
	h.do("HSET wide short 1 long " + long + " longer " + long + long)
	h.pump(3000, numbered("HSET many field# "+long[:200], inOrder))
	h.pump(3000, numbered("XADD history IDMP producer token# * f "+long[:200], inOrder))
	h.do("XADD history * f " + long)
	h.do("XGROUP CREATE history g 0")
	h.do("XREADGROUP GROUP g amy COUNT 2000 STREAMS history >")
	h.do("PEXPIRE history 50000000")
	h.do("SET " + long[:1000] + " long-name")
}

func TestAnExportLoadsAsAnEqualKeyspace(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			v, r := newInventor(seed), rand.New(rand.NewPCG(seed, 0))
			from, to := newHarnessOn(t, vfs.NewMem(), tinyBytes<<(seed*6)), newHarnessOn(t, vfs.NewMem(), tinyBytes<<(12-seed*6))
			for step := range 2000 {
				from.nowMs = int64(step)
				from.advance(1)
				if args := v.command(from.nowMs); !bytes.HasPrefix(bytes.ToLower(args[0]), []byte("flush")) {
					from.run(args, 0)
				}
				from.run(randomStreamCommand(r, step), 0)
			}
			from.fillLarge()
			to.nowMs = from.nowMs
			want, finish := from.contents(), from.startExport()
			from.do("FLUSHALL")
			pieces := finish()

			// As after unknown outcomes, runs of pieces come again.
			for batch := range slices.Chunk(pieces, 1+r.IntN(4)) {
				to.loadPieces("0", batch[:r.IntN(len(batch)+1)]...)
				if got := to.loadPieces("0", batch...); strings.HasPrefix(got, "-") {
					t.Fatal(got)
				}
			}
			to.reopen()
			to.wantContents(want)
		})
	}
}

func TestWhatNoCommandListsIsCopied(t *testing.T) {
	from, to := newHarness(t), newHarness(t)
	from.script(`
		XADD s IDMP p one * f 1 => "1000000-0"
		XCFGSET s IDMP-DURATION 5 IDMP-MAXSIZE 2 => +OK
		XADD s IDMP p two * f 2 => "1000000-1"
		XADD s IDMP p three * f 3 => "1000000-2"
		XADD s IDMPAUTO q * f 4 => "1000000-3"
		XGROUP CREATE s g 0 => +OK
		XREADGROUP GROUP g amy COUNT 3 STREAMS s > => [["s" [["1000000-0" ["f" "1"]] ["1000000-1" ["f" "2"]] ["1000000-2" ["f" "3"]]]]]
		XNACK s g FAIL IDS 1 1000000-2 => 1
		XNACK s g FAIL IDS 1 1000000-0 => 1
		XDEL s 1000000-1 => 1`)
	to.loadPieces("0", from.export("s", "absent")...)
	to.script(`
		XREADGROUP GROUP g bob COUNT 2 CLAIM 99999 STREAMS s > => [["s" [["1000000-2" ["f" "3"] 1000000 1] ["1000000-0" ["f" "1"] 1000000 1]]]]
		XADD s IDMP p two * f again => "1000000-1"
		XADD s IDMPAUTO q * f 4 => "1000000-3"
		XADD s IDMP p four * f 5 => "1000000-4"
		XADD s IDMP p three * f again => "1000000-2"
		XADD s IDMP p two * f forgotten => "1000000-5"`)
	to.advance(7000)
	to.want("XADD s IDMPAUTO q * f 4", `"1007000-0"`)
}

func TestAKeyAppearsWholeAndOverwritesNothing(t *testing.T) {
	from, to := newHarness(t), newHarness(t)
	from.fillLarge()
	pieces := from.export("wide")
	most, last := pieces[:len(pieces)-2], pieces[len(pieces)-2:]

	to.loadPieces("0", most...)
	to.want("EXISTS wide", "0")
	to.want("SET wide mine", "+OK")
	if got := to.loadPieces("0", last...); got != "0" {
		t.Errorf("loading over a key gave %s", got)
	}
	to.want("KEYS *", `["wide"]`)
	to.want("GETDEL wide", `"mine"`)

	to.loadPieces("0", most...)
	to.advance(stagingMs + 1)
	to.want("DBSIZE", "0")
	if got := to.loadPieces("0", last...); !strings.Contains(got, "earlier parts have expired") {
		t.Errorf("finishing an abandoned key gave %s", got)
	}
	to.want("DBSIZE", "0")
}

func TestAKeyThatHasExpiredIsNotLoaded(t *testing.T) {
	from, to := newHarness(t), newHarness(t)
	from.do("SETRANGE k 700000 end")
	from.do("PEXPIRE k 10")
	pieces := from.export()
	to.loadPieces("0", pieces[0])
	to.advance(11)
	if got := to.loadPieces("0", pieces[1:]...); got != "1" {
		t.Errorf("got %s", got)
	}
	to.want("DBSIZE", "0")
}

func TestARestoreFencesItsShard(t *testing.T) {
	h := newHarness(t)
	h.do("SET k v")
	piece := h.export()[0]
	wantLoad := func(session, want string) {
		t.Helper()
		if got := h.loadPieces(session, piece); got != want {
			t.Errorf("session %s: got %s, want %s", session, got, want)
		}
	}
	h.script(`
		braid.restore BEGIN 1 => [0 16383 1 0 0]
		braid.restore ABORT 1 => [0 16383 1 0 0]
		DEL k => 1
		braid.restore BEGIN 1 => [0 16383 0 1 1]`)
	wantLoad("0", "-"+string(errRestoring))
	wantLoad("1", "1")
	h.reopen()
	for _, line := range []string{"GET k", "SET j v", "DBSIZE", "braid.export"} {
		h.want(line, "-"+string(errRestoring))
	}
	h.script(`
		braid.restore BEGIN 1 => [0 16383 1 1 1]
		braid.restore BEGIN 2 => [0 16383 0 2 1]
		braid.restore COMMIT 1 => [0 16383 0 2 1]
		braid.restore ABORT 1 => [0 16383 0 2 1]`)
	wantLoad("1", "-"+string(errOverruled))
	wantLoad("2", "1")
	h.script(`
		braid.restore ABORT 2 => [0 16383 0 0 0]
		braid.restore BEGIN 3 => [0 16383 0 3 1]
		FLUSHALL => +OK
		braid.restore COMMIT 3 => [0 16383 0 0 0]
		braid.restore BEGIN 4 => [0 16383 0 4 1]`)
	wantLoad("4", "1")
	h.script(`
		braid.restore COMMIT 4 => [0 16383 1 4 0]
		braid.restore ABORT 4 => [0 16383 1 4 0]
		GET k => "v"`)
}

// FuzzLoad checks that no piece stops a replica, or leaves a key that commands or an export trip over.
func FuzzLoad(f *testing.F) {
	h := newHarness(f)
	for _, line := range []string{
		"SET s v EX 100", "HSET s f v", "XADD s IDMP p t * f v",
		"XADD s 1 f v\nXADD s 2 f v\nXGROUP CREATE s g 0\nXREADGROUP GROUP g amy STREAMS s >\nXNACK s g FAIL IDS 1 2",
	} {
		for line := range strings.Lines("FLUSHALL\n" + line) {
			h.do(line)
		}
		f.Add(h.export()[0])
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		h.t, h.nowMs = t, 1_000_000
		h.do("FLUSHALL")
		h.loadPieces("0", encoded)
		_ = dump.EachPiece(encoded, func(_ dump.Piece, own []byte) error {
			h.loadPieces("0", own)
			return nil
		})
		h.contents()
		for _, line := range []string{
			"XREADGROUP GROUP g bob CLAIM 0 STREAMS s >", "XAUTOCLAIM s g amy 0 0", "XPENDING s g", "XADD s IDMP p t MAXLEN 1 * f v", "XGROUP DELCONSUMER s g amy",
		} {
			h.do(line)
		}
		h.advance(2 * stagingMs)
		h.export()
	})
}
