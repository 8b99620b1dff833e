package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/reply"
)

func (h *harness) wantMatch(line, pattern string) {
	h.t.Helper()
	if got := h.do(line); !regexp.MustCompile(pattern).MatchString(got) {
		h.t.Errorf("%s\n got: %.900s\nwant: %s", line, got, pattern)
	}
}

func (h *harness) wantIn(mode Mode, line, want string) {
	h.t.Helper()
	if got := h.doArgs(words(line), mode); got != want {
		h.t.Errorf("%s in mode %d\n got: %.500s\nwant: %s", line, mode, got, want)
	}
}

func TestStreamCommandsAreDocumented(t *testing.T) {
	if len(streamCommands) != 20 {
		t.Errorf("%d stream commands", len(streamCommands))
	}
	newHarness(t).wantMatch("XGROUP HELP", `^\[\+XGROUP CREATE key group .* \+XGROUP HELP \+ +Lists the subcommands.\]$`)
}

func TestStreamInfoInRESP3(t *testing.T) {
	h := newHarness(t)
	h.proto = reply.RESP3
	h.script(`
		XADD s 1 f a => "1-0"
		XADD s 2 f b => "2-0"
		XGROUP CREATE s g 0 => +OK
		XREADGROUP GROUP g amy STREAMS s > => {"s" [["1-0" ["f" "a"]] ["2-0" ["f" "b"]]]}
		XNACK s g FAIL IDS 1 2 => 1`)
	h.advance(7)
	const common = `{"length" 2 "radix-tree-keys" 1 "radix-tree-nodes" 1 "last-generated-id" "2-0" "max-deleted-entry-id" "0-0" "entries-added" 2 ` +
		`"recorded-first-entry-id" "1-0" "idmp-duration" 100 "idmp-maxsize" 100 "pids-tracked" 0 "iids-tracked" 0 "iids-added" 0 "iids-duplicates" 0 `
	h.want("XINFO STREAM s", common+`"groups" 1 "first-entry" ["1-0" ["f" "a"]] "last-entry" ["2-0" ["f" "b"]]}`)
	h.want("XINFO STREAM s FULL", common+`"entries" [["1-0" ["f" "a"]] ["2-0" ["f" "b"]]] "groups" [{"name" "g" "last-delivered-id" "2-0" `+
		`"entries-read" 2 "lag" 0 "pel-count" 2 "nacked-count" 1 "pending" [["1-0" "amy" 1000000 1] ["2-0" "" 0 1]] `+
		`"consumers" [{"name" "amy" "seen-time" 1000000 "active-time" 1000000 "pel-count" 1 "pending" [["1-0" 1000000 1]]}]}]}`)
	h.script(`
		XINFO CONSUMERS s g => [{"name" "amy" "pending" 1 "idle" 7 "inactive" 7}]
		XPENDING s g IDLE 7 - + 9 => [["1-0" "amy" 7 1] ["2-0" "" -1 1]]
		XPENDING s g IDLE 8 - + 9 => [["2-0" "" -1 1]]
		XREADGROUP GROUP g bob CLAIM 7 STREAMS s > => {"s" [["2-0" ["f" "b"] 1000007 1] ["1-0" ["f" "a"] 7 1]]}
		XREAD STREAMS s $ => nil`)
}

func TestIDsRiseWhenTheClockStepsBack(t *testing.T) {
	h := newHarness(t)
	for _, step := range []struct {
		nowMs int64
		want  string
	}{{-5, "0-1"}, {500, "500-0"}, {500, "500-1"}, {20, "500-2"}, {501, "501-0"}} {
		h.nowMs = step.nowMs
		h.want("XADD s * f v", `"`+step.want+`"`)
	}
}

func TestApproximateTrimsFollowTheNodeSettings(t *testing.T) {
	h := newHarness(t)
	h.pump(250, numbered("XADD narrow # f v", func(i int) int { return i + 1 }))
	h.numberedEntries("wide", 250)
	h.script(`
		XTRIM narrow MAXLEN ~ 151 => 0
		XTRIM narrow MAXLEN ~ 0 LIMIT 199 => 100
		XTRIM wide MAXLEN ~ 225 => 15
		braid.set stream-node-max-entries 2 => +OK`)
	h.numberedEntries("short", 250)
	h.want("XTRIM short MINID ~ 999", "200")
}

func TestIdempotenceSurvivesARestartAndExpires(t *testing.T) {
	inAnyCache(t, func(_ *testing.T, h *harness) {
		h.want("XADD s IDMP p one * f v", `"1000000-0"`)
		h.advance(50_000)
		h.want("XADD s IDMP p two * f v", `"1050000-0"`)
		h.reinstall()
		h.want("RENAME s t", "+OK")
		h.advance(49_999)
		h.want("XADD t IDMP p one * f v", `"1000000-0"`)
		h.advance(1)
		h.want("XADD t IDMP p two * f v", `"1050000-0"`)
		h.want("XADD t IDMP p one * f v", `"1100000-0"`)
		h.advance(100_000)
		h.wantMatch("XINFO STREAM t", `"pids-tracked" 0 "iids-tracked" 0 "iids-added" 3 "iids-duplicates" 2`)
		if h.NextDueMs() != 0 {
			h.t.Error("a timer remains")
		}
	})
}

func TestBlockedReaders(t *testing.T) {
	h := newHarness(t)
	wantWait := func(args, lane string, retryAtMs int64) {
		t.Helper()
		if w := h.wait; string(bytes.Join(w.Args, []byte(" "))) != args || w.Lane != lane || w.RetryAtMs != retryAtMs || string(w.Keys[0]) != "s" {
			t.Errorf("waits for %q on %q in lane %q until %d", w.Args, w.Keys, w.Lane, w.RetryAtMs)
		}
	}
	h.want("XADD s 5 f v", `"5-0"`)
	h.want("XREAD BLOCK 0 STREAMS s t u $ $ +", "(blocked)")
	wantWait("XREAD BLOCK 0 STREAMS s t u 5-0 0-0 +", "", 0)
	h.want("SET t text", "+OK")
	h.wantIn(ReadOnly|Woken, "XREAD BLOCK 0 STREAMS s t 5-0 0-0", "(blocked)")
	h.wantIn(ReadOnly|Woken, "XREAD BLOCK 0 STREAMS s t 4-0 0-0", "-"+string(errWrongType))

	h.want("XGROUP CREATE s g 0", "+OK")
	h.want("XREADGROUP GROUP g amy BLOCK 0 STREAMS s >", `[["s" [["5-0" ["f" "v"]]]]]`)
	h.want("XREADGROUP GROUP g amy BLOCK 0 STREAMS s >", "(blocked)")
	wantWait("XREADGROUP GROUP g amy BLOCK 0 STREAMS s >", ":g", 0)
	h.advance(300)
	const claim = "XREADGROUP GROUP g amy BLOCK 0 CLAIM 1000 STREAMS s >"
	h.want(claim, "(blocked)")
	wantWait(claim, "1000:g", h.nowMs+700)
	h.advance(700)
	h.wantIn(ReadOnly|Woken, claim, "(needs log)")
	h.wantIn(Woken, claim, `[["s" [["5-0" ["f" "v"] 1000 1]]]]`)
	if got := h.transact(claim, 0); got != "[nil-array]" {
		t.Errorf("in a transaction: %s", got)
	}

	for _, step := range []struct {
		line    string
		signals bool
	}{
		{"XADD s 6 f v", true}, {"XNACK s g FAIL IDS 1 5", true}, {"XCLAIM s g amy 0 5 IDLE 9", true}, {"XCLAIM s g amy 0 5", false},
		{"XGROUP SETID s g 0", false}, {"XGROUP DELCONSUMER s g amy", false}, {"XSETID s 9", false}, {"XGROUP DESTROY s g", true},
	} {
		if h.do(step.line); len(h.signalled) > 0 != step.signals {
			t.Errorf("%s signalled %q", step.line, h.signalled)
		}
	}
}

func TestIdlePollsNeedNoLogEntry(t *testing.T) {
	h := newHarness(t)
	h.want("XGROUP CREATE s g 0 MKSTREAM", "+OK")
	const poll = "XREADGROUP GROUP g amy STREAMS s >"
	h.wantIn(ReadOnly, poll, "(needs log)")
	h.want(poll, "nil-array")
	before := h.digest()
	h.advance(30_000 - 1)
	h.wantIn(ReadOnly, poll, "nil-array")
	h.wantIn(ReadOnly, "XREADGROUP GROUP g amy STREAMS s 0", `[["s" []]]`)
	h.wantIn(ReadOnly, "XAUTOCLAIM s g amy 0 0", `["0-0" [] []]`)
	h.want("XINFO CONSUMERS s g", `[["name" "amy" "pending" 0 "idle" 0 "inactive" -1]]`)
	h.advance(1)
	h.wantIn(ReadOnly, poll, "(needs log)")
	h.wantIn(ReadOnly|Woken, "XREADGROUP GROUP g amy BLOCK 0 STREAMS s >", "(blocked)")
	if h.digest() != before {
		t.Error("polls changed the state")
	}
}

func TestWhatTripsWatchOnAStream(t *testing.T) {
	for line, trips := range map[string]bool{
		"XADD s 3 f v": true, "XDEL s 1": true, "XTRIM s MAXLEN 0": true, "XACKDEL s g IDS 1 1": true,
		"XDEL s 9": false, "XTRIM s MAXLEN 9": false, "XREADGROUP GROUP g bob STREAMS s >": false, "XACK s g 1": false,
		"XGROUP CREATE s h 0": false, "XSETID s 9": false, "XCFGSET s IDMP-MAXSIZE 1": false, "XNACK s g FAIL IDS 1 1": false,
	} {
		h := newHarness(t)
		h.numberedEntries("s", 2)
		h.do("XGROUP CREATE s g 0")
		h.do("XREADGROUP GROUP g amy COUNT 1 STREAMS s >")
		watch := h.watch("s")
		if h.do(line); h.transact("XLEN s", 0, watch) == "nil-array" != trips {
			t.Errorf("%s: want %v", line, trips)
		}
	}
}

func TestLongStreamRepliesAreDeferredAndFrozen(t *testing.T) {
	h := newHarness(t)
	const n = 9000
	key := strings.Repeat("k", 2*maxWholeNameBytes)
	h.numberedEntries(key, n)
	h.want("XGROUP CREATE "+key+" g 0", "+OK")
	h.pump(n, numbered("XREADGROUP GROUP g a-consumer-of-some-length-# COUNT 1 STREAMS "+key+" >", inOrder))
	h.want("XDEL "+key+" 500", "1")
	wanted := map[string]int{ // how often "-0" or the consumers' prefix appears
		"XRANGE K - +": n - 1, "XREVRANGE K 8000 - COUNT 5000": 5000, "XREAD STREAMS K K 10 8990": n - 1,
		"XPENDING K g": n + 2, "XPENDING K g - + 99999": 2 * n, "XINFO CONSUMERS K g": n, "XINFO STREAM K FULL COUNT 0": 5*n + 3,
	}
	started := map[string]*reply.Writer{}
	for line := range wanted {
		if started[line], _ = h.start(words(strings.ReplaceAll(line, " K", " "+key)), ReadOnly); started[line].Size() > pieceBytes {
			t.Errorf("%s holds %d bytes", line, started[line].Size())
		}
	}
	abandoned, _ := h.start(words("XRANGE "+key+" - +"), ReadOnly)
	h.want("XTRIM "+key+" MAXLEN 0", fmt.Sprint(n-1))
	h.want("DEL "+key, "1")
	h.check(h.Sync())
	for line, w := range started {
		encoded := h.finish(w)
		got := len(regexp.MustCompile(`\n(\d+-0\r|a-consumer)`).FindAllStringIndex(encoded, -1))
		if _, rest := render(encoded); rest != "" || got != wanted[line] {
			t.Errorf("%s has %d items, want %d, and %d bytes too many", line, got, wanted[line], len(rest))
		}
	}
	pieces := 0
	if err := abandoned.Emit(0, 1, func([]byte) error {
		if pieces++; pieces == 3 {
			h.reopen()
		}
		return nil
	}); err == nil {
		t.Error("a reply outlived its store")
	}
}

func TestWritesStopAt64MiB(t *testing.T) {
	h := newHarness(t)
	const fitting = 7
	for range fitting + 1 {
		h.run([][]byte{[]byte("XADD"), []byte("s"), []byte("0-*"), nil, make([]byte, 9<<20)}, 0)
	}
	h.want("XGROUP CREATE s g 0", "+OK")
	h.proto = reply.None // the limit must not depend on who listens
	h.run(words("XREADGROUP GROUP g amy STREAMS s s > >"), 0)
	h.proto = reply.RESP2
	h.want("XPENDING s g", `[7 "0-1" "0-7" [["amy" "7"]]]`)
	h.proto = reply.None
	h.run(words("XREADGROUP GROUP g amy STREAMS s >"), 0)
	h.run(words("XAUTOCLAIM s g bob 0 0"), 0)
	h.proto = reply.RESP2
	h.want("XPENDING s g", `[8 "0-1" "0-8" [["amy" "1"] ["bob" "7"]]]`)
	if w, _ := h.start(words("XCLAIM s g cat 0 0-1 0-2 0-3 0-4 0-5 0-6 0-7 0-8"), 0); w.Size()>>20 != 9*fitting {
		t.Errorf("the reply has %d bytes", w.Size())
	}
}

func TestTheLargestIDReadsHistory(t *testing.T) {
	newHarness(t).script(`
		XADD s 1 f v => "1-0"
		XGROUP CREATE s g 0 => +OK
		XREADGROUP GROUP g amy STREAMS s 18446744073709551615-18446744073709551615 => [["s" []]]`)
}

func TestXADDDoesNotAllocatePerEntry(t *testing.T) {
	for _, options := range []string{"", "MAXLEN 1000", "MAXLEN ~ 1000", "MINID ~ 5"} {
		h, command := newHarness(t), appends(options, 1, 1, 256)
		if allocations := testing.AllocsPerRun(1, func() { h.pump(10_000, command) }); allocations > 5000 {
			t.Errorf("%q: %.0f allocations for 10,000 entries", options, allocations)
		}
	}
}

// streamTemplates are commands whose upper-case placeholders randomStreamCommand fills in.
var streamTemplates = strings.Split(strings.Repeat("XADD _KEY * f _VALUE\n", 12)+`XADD _KEY _REF MAXLEN _HOW _LENGTH * f _VALUE
XADD _KEY IDMP _NAME _N * f v
XTRIM _KEY MINID _HOW _ID _REF
XDEL _KEY _ID _ID
XDELEX _KEY _REF IDS 2 _ID _ID
XACKDEL _KEY _GROUP _REF IDS 2 _ID _ID
XSETID _KEY _ID ENTRIESADDED _LENGTH
XCFGSET _KEY IDMP-MAXSIZE _N IDMP-DURATION 1
XIDMPRECORD _KEY _NAME _N _ID
XRANGE _KEY _ID + COUNT _N
XREVRANGE _KEY + _ID COUNT _N
XREAD COUNT _N BLOCK 5 STREAMS _KEY _KEY _ID $
XGROUP CREATE _KEY _GROUP 0 MKSTREAM
XGROUP SETID _KEY _GROUP _ID
XGROUP DELCONSUMER _KEY _GROUP _NAME
XREADGROUP GROUP _GROUP _NAME COUNT _N STREAMS _KEY >
XREADGROUP GROUP _GROUP _NAME COUNT _LENGTH BLOCK 1 CLAIM _LENGTH STREAMS _KEY _KEY > >
XREADGROUP GROUP _GROUP _NAME COUNT _N STREAMS _KEY _ID
XACK _KEY _GROUP _ID _ID _ID
XNACK _KEY _GROUP SILENT IDS 2 _ID _ID FORCE
XCLAIM _KEY _GROUP _NAME _N _ID _ID _ID FORCE IDLE _N
XAUTOCLAIM _KEY _GROUP _NAME _N _ID COUNT _N
XPENDING _KEY _GROUP
XPENDING _KEY _GROUP IDLE _N _ID + _N
XINFO GROUPS _KEY
XINFO CONSUMERS _KEY _GROUP
XINFO STREAM _KEY FULL COUNT _N`, "\n")

func randomStreamCommand(r *rand.Rand, step int) [][]byte {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	template := pick(streamTemplates...)
	if r.IntN(300) == 0 {
		template = pick("XGROUP DESTROY _KEY _GROUP", "COPY a b REPLACE", "RENAME b c", "PEXPIRE c 50")
	}
	// Entries get their IDs from a clock that starts at 0 and ticks once a step.
	args := words(template)
	for i, arg := range args {
		if fill, ok := map[string]func() string{
			"_KEY":    func() string { return pick("a", "a", "a", "b", "c") },
			"_GROUP":  func() string { return pick("g", "g", "h") },
			"_NAME":   func() string { return pick("amy", "bob", strings.Repeat("long", 1000)) },
			"_VALUE":  func() string { return strings.Repeat("v", r.IntN(1<<r.IntN(16))) },
			"_REF":    func() string { return pick("KEEPREF", "DELREF", "ACKED") },
			"_HOW":    func() string { return pick("=", "~") },
			"_N":      func() string { return fmt.Sprint(1 + r.IntN(20)) },
			"_LENGTH": func() string { return fmt.Sprint(100 + r.IntN(500)) },
			"_ID": func() string {
				if strings.HasPrefix(template, "XTRIM") {
					return fmt.Sprint(max(step-1000+r.IntN(200), 0))
				}
				return fmt.Sprint(max(step-r.IntN(1<<r.IntN(11)), 0))
			},
		}[string(arg)]; ok {
			args[i] = []byte(fill())
		}
	}
	return args
}

func TestStreamsDoNotDependOnTheCacheRestartsOrRole(t *testing.T) {
	for seed := range uint64(2) {
		r := rand.New(rand.NewPCG(seed, 0))
		leader, shaken, follower := newHarness(t), newHarnessOn(t, vfs.NewMem(), tinyBytes), newHarnessOn(t, vfs.NewMem(), 256<<10)
		follower.proto = reply.None
		for step := range 3000 {
			args := randomStreamCommand(r, step)
			for _, h := range []*harness{leader, shaken, follower} {
				h.nowMs = int64(step)
				h.advance(1)
			}
			follower.run(args, 0)
			if want, got := leader.doArgs(args, 0), shaken.doArgs(args, 0); got != want {
				t.Fatalf("seed %d, step %d: %.200q\n got: %.500s\nwant: %.500s", seed, step, args, got, want)
			}
			if step%500 == 499 {
				if want := leader.digest(); shaken.digest() != want || follower.digest() != want {
					t.Fatalf("seed %d: the digests differ after step %d", seed, step)
				}
				[]func(){shaken.reopen, shaken.reinstall}[r.IntN(2)]()
			}
		}
	}
}

func TestBadStreamArgumentsChangeNothing(t *testing.T) {
	junk := words(`"" 0 -1 1 x * $ > + - ( (0-0 ~ = 5-* 9223372036854775807 -9223372036854775808 576460752303423487 18446744073709551615-18446744073709551615 ` +
		`COUNT IDS STREAMS GROUP LIMIT MAXLEN IDLE TIME FULL IDMP IDMPAUTO CLAIM NOACK ENTRIESREAD RETRYCOUNT LASTID`)
	r, refused := rand.New(rand.NewPCG(7, 0)), 0
	// Only one of the two is sent what the other refused.
	all, accepted := newHarness(t), newHarness(t)
	for step := range 20_000 {
		args := randomStreamCommand(r, step)
		for range r.IntN(3) {
			switch at := 1 + r.IntN(len(args)-1); {
			case r.IntN(3) == 0 && at > 1:
				args = args[:at]
			case r.IntN(2) == 0:
				args[at] = junk[r.IntN(len(junk))]
			default:
				args = append(args, junk[r.IntN(len(junk))])
			}
		}
		if bytes.HasPrefix(args[0], []byte("PEXPIRE")) {
			continue // finding a key expired is a change of its own
		}
		all.nowMs, accepted.nowMs = int64(step), int64(step)
		if command, err := Resolve(args); err == nil {
			command.BlockTimeout(args)
			all.run(args, ReadOnly)
		}
		if got, _ := all.run(args, 0); strings.HasPrefix(got, "-") {
			refused++
		} else {
			accepted.run(args, 0)
		}
	}
	if all.digest() != accepted.digest() || refused < 5000 {
		t.Errorf("%d refused commands changed the state", refused)
	}
}
