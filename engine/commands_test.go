package engine

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/reply"
	"braid/slots"
)

// inAnyCache runs test where everything stays cached, and where hardly anything does.
func inAnyCache(t *testing.T, test func(t *testing.T, h *harness)) {
	t.Run("roomy", func(t *testing.T) { test(t, newHarness(t)) })
	t.Run("tiny", func(t *testing.T) { test(t, newHarnessOn(t, vfs.NewMem(), tinyBytes)) })
}

func TestRepliesRecordedFromRedis(t *testing.T) {
	paths, _ := filepath.Glob("testdata/redis/*.txt")
	if len(paths) == 0 {
		t.Fatal("no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			inAnyCache(t, func(_ *testing.T, h *harness) {
				text, err := os.ReadFile(path)
				h.check(err)
				h.script(string(text))
			})
		})
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	for _, c := range slices.Concat(keyCommands, stringCommands, hashCommands) {
		if c.Group == "" || c.Summary == "" || c.Syntax == "" && c.Arity != 1 && c.Subcommands == nil {
			t.Errorf("%s lacks its group, summary or syntax", c.Name)
		}
	}
}

func TestHGETALLIsAMapInRESP3(t *testing.T) {
	h := newHarness(t)
	h.proto = reply.RESP3
	h.script(`
		HGETALL h => {}
		HSET h f v => 1
		HGETALL h => {"f" "v"}
		HKEYS h => ["f"]`)
}

// bulks returns the strings in a rendered reply, none of which may hold a quote.
func bulks(rendered string) (list []string) {
	for i, part := range strings.Split(rendered, `"`) {
		if i%2 == 1 {
			list = append(list, part)
		}
	}
	return list
}

func TestScansListWhatStaysExactlyOnce(t *testing.T) {
	for _, c := range []struct{ add, remove, scan string }{
		{"SET %s v", "DEL %s", "SCAN %s COUNT 7"},
		{"HSET h %s v", "HDEL h %s", "HSCAN h %s COUNT 7 NOVALUES"},
	} {
		inAnyCache(t, func(t *testing.T, h *harness) {
			want := []string{"stays" + strings.Repeat("x", 2*maxWholeNameBytes)}
			for i := range 700 {
				want = append(want, fmt.Sprint("stays", i))
			}
			for _, name := range want {
				h.do(fmt.Sprintf(c.add, name))
			}
			var got []string
			for cursor, calls := "0", 0; cursor != "0" || calls == 0; calls++ {
				page := bulks(h.do(fmt.Sprintf(c.scan, cursor)))
				if cursor, got = page[0], append(got, page[1:]...); len(page) > 8 {
					t.Fatalf("COUNT 7 gave %q", page)
				}
				h.do(fmt.Sprintf(c.add, fmt.Sprint("passes", calls)))
				h.do(fmt.Sprintf(c.remove, fmt.Sprint("passes", calls-3)))
				if calls == 20 {
					h.reopen()
				}
			}
			got = slices.DeleteFunc(got, func(name string) bool { return strings.HasPrefix(name, "passes") })
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s listed %d names, want %d", c.scan, len(got), len(want))
			}
		})
	}
}

func TestAShardServesOnlyItsSlots(t *testing.T) {
	h := newHarness(t)
	h.options.Dir = "half"
	h.reopen()
	h.want("GET b", "(not owned)")
	h.want("DBSIZE", "(not owned)")
	h.run(Own(slots.Range{First: 0, Last: 8191}), 0)
	next := CursorAt(8192)
	h.script(fmt.Sprintf(`
		SET b 1 => +OK
		MSET b 2 a 2 => (not owned)
		GET b => "1"
		SCAN 0 => ["%d" ["b"]]
		SCAN %[1]d => (not owned)`, next))
	if CursorSlot(next) != 8192 || CursorAt(slots.Count) > 1<<53 {
		t.Error("a cursor must name its slot, and fit a JavaScript number")
	}
}

func TestLongStringsMatchAModel(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		random := rand.New(rand.NewPCG(1, 2))
		var model []byte
		for i := range 200 {
			data := strings.Repeat(string(rune('a'+i%26)), 1+random.IntN(1<<random.IntN(17)))
			offset := random.IntN(len(model) + 1<<random.IntN(17))
			switch random.IntN(10) {
			case 0:
				h.want("SET s "+data, "+OK")
				model = []byte(data)
			case 1, 2, 3:
				model = append(model, data...)
				h.want("APPEND s "+data, strconv.Itoa(len(model)))
			default:
				model = append(model, make([]byte, max(0, offset+len(data)-len(model)))...)
				copy(model[offset:], data)
				h.want(fmt.Sprint("SETRANGE s ", offset, " ", data), strconv.Itoa(len(model)))
			}
			from := random.IntN(len(model))
			got, _ := h.run(words(fmt.Sprint("GETRANGE s ", from, " -1")), 0)
			if got != fmt.Sprintf("$%d\r\n%s\r\n", len(model)-from, model[from:]) {
				t.Fatalf("step %d: wrong bytes from %d of %d", i, from, len(model))
			}
		}
	})
}

func TestLongRepliesAreDeferredAndFrozen(t *testing.T) {
	long, short := strings.Repeat("L", 2*pieceBytes), strings.Repeat("s", 4000)
	many := func(word string) string { return strings.Repeat(" "+word, 200) }
	quoted := func(word string) string { return many(`"` + word + `"`)[1:] }
	for command, want := range map[string]string{
		"GET long":                             `"` + long + `"`,
		"GETDEL long":                          `"` + long + `"`,
		"MGET" + many("short") + " long large": "[" + quoted(short) + ` "` + long + `" nil]`,
		"HGET large f":                         `"` + long + `"`,
		"HGETALL large":                        `["f" "` + long + `"]`,
		"HMGET small" + many("f") + " none":    "[" + quoted(short) + " nil]",
		"KEYS lo*":                             `["long"]`,
	} {
		h := newHarness(t)
		for _, line := range []string{"SET long " + long, "SET short " + short, "HSET large f x" + long, "HSET large f " + long, "HSET small f " + short} {
			h.do(line)
		}
		w, _ := h.start(words(command), 0)
		if _, whole := w.Head(0); whole || w.Size() > pieceBytes+stringPageBytes {
			t.Errorf("%.20s held %d bytes", command, w.Size())
		}
		h.do("HSET small f " + strings.ToUpper(short))
		h.do("FLUSHALL")
		h.check(h.Sync())
		if got, _ := render(h.finish(w)); got != want {
			t.Errorf("%.20s: got %d bytes, want %d: %.50s", command, len(got), len(want), got)
		}
	}
}

func TestLargeKeysCopyRenameAndVanish(t *testing.T) {
	inAnyCache(t, func(t *testing.T, h *harness) {
		h.pump(2*maxPackedFields, numbered("HSET h f# old", inOrder))
		h.script(`
			HSET h f7 hot => 0
			COPY h copy => 1
			HSET h f7 hotter => 0
			HDEL h f7 f8 => 2
			RENAME copy moved => +OK
			HMGET moved f7 f8 => ["hot" "old"]
			HMGET h f7 f9 => [nil "old"]
			HLEN h => 1022
			HLEN moved => 1024
			DEL h moved => 2
			HSET h f1 new => 1
			HGETALL h => ["f1" "new"]`)
		if n := h.storedIn(spaceObjects); n != 0 {
			t.Errorf("%d records outlived their keys", n)
		}
	})
}

func TestLimits(t *testing.T) {
	h := newHarness(t)
	h.want("SETRANGE s 41943039 x", "41943040")
	_, args := Transaction(nil, [][][]byte{words("GET s"), words("GETEX s"), words("INCR n"), words("GET s")})
	w, _ := h.start(args, 0)
	if got, want := h.finish(w)[40<<20:], fmt.Sprintf("x\r\n-%s\r\n:1\r\n-%[1]s\r\n", errReplyTooLong); !strings.HasSuffix(got, want) {
		t.Errorf("EXEC ended with %.200q", got)
	}

	half := make([]byte, maxValueBytes/2)
	h.doArgs(append(words("HSET h"), []byte("a"), half, []byte("b"), half), 0)
	h.want("COPY h n REPLACE", "-ERR the key holds more than 64 MiB, the limit for COPY")
	h.want("GET n", `"1"`)

	h.do("SET " + strings.Repeat("a", 40_000) + " v")
	costly := "*" + strings.Repeat("a", 20_000) + "b"
	h.want("KEYS "+costly, "-"+string(errPatternTooCostly))
	h.want("SCAN 0 MATCH "+costly, "-"+string(errPatternTooCostly))
}

func TestSettingsAreCheckedAndStored(t *testing.T) {
	h := newHarness(t)
	h.script(`
		braid.set STREAM-NODE-MAX-BYTES 2kb => +OK
		braid.set stream-idmp-maxsize 0 => -ERR CONFIG SET failed (possibly related to argument 'stream-idmp-maxsize') - argument must be between 1 and 10000 inclusive
		FLUSHALL => +OK`)
	h.reopen()
	h.want("braid.settings", `["stream-node-max-entries" "100" "stream-node-max-bytes" "2048" "stream-idmp-duration" "100" "stream-idmp-maxsize" "100"]`)
	if _, err := Resolve(words("braid.settings")); err == nil {
		t.Error("a client could send an internal command")
	}
}
