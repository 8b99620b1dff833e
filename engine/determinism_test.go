package engine

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/reply"
)

var logSeeds = flag.Uint64("logs", 6, "how many random logs to apply")

// inventor makes commands from the syntax in the table, and spoils some of them.
type inventor struct {
	*rand.Rand
	commands []*Command
}

func newInventor(seed uint64) *inventor {
	v := &inventor{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, c := range Commands() {
		for _, c := range append([]*Command{c}, c.Subcommands...) {
			if c.run == nil {
				continue
			}
			// Commands that build state must outnumber those that destroy it.
			weight := map[string]int{"xadd": 40, "xreadgroup": 12, "xgroup|create": 6, "hset": 8, "xack": 4, "xclaim": 4, "xpolicy|group": 3, "xschedule|add": 3}[c.Name]
			v.commands = append(v.commands, slices.Repeat([]*Command{c}, max(weight, 1))...)
		}
	}
	return v
}

func (v *inventor) oneOf(choices ...string) string { return choices[v.IntN(len(choices))] }

var (
	syntaxToken = regexp.MustCompile(`[][<>|]|[^][<>| ]+`)
	longName    = strings.Repeat("n", maxWholeNameBytes+1)
	oddWords    = []string{
		"", "0", "-1", "1", "*", "+", "-", "$", ">", "(0", "0-0", "1-*", "x", "\x00", "1e400", "[", "67108865", "2147483648",
		"9223372036854775807", "-9223372036854775808", "18446744073709551615", "18446744073709551615-18446744073709551615",
	}
)

// expand picks one reading of the syntax up to a closing bracket.
func (v *inventor) expand(tokens *[]string) []string {
	choices := [][]string{nil}
	for len(*tokens) > 0 {
		token, last := (*tokens)[0], &choices[len(choices)-1]
		switch *tokens = (*tokens)[1:]; token {
		case "[", "<":
			if inner := v.expand(tokens); token == "<" || v.IntN(3) == 0 {
				*last = append(*last, inner...)
			}
		case "|":
			choices = append(choices, nil)
		case "]", ">":
			return choices[v.IntN(len(choices))]
		case "...":
		default:
			*last = append(*last, token)
		}
	}
	return choices[0]
}

func (v *inventor) word(c *Command, placeholder string, nowMs int64) string {
	switch placeholder {
	case "key", "newkey", "source", "destination":
		if (c.Group == "stream" || c.Group == "hash") && v.IntN(20) > 0 {
			return c.Group[:3] + v.oneOf("1", "2")
		}
		return v.oneOf("a", "b", "c", "d", "e", "f", "g", "h", "", longName, "str1", "str2", "has1", "has2")
	case "value":
		return v.oneOf("1", "-2.5", "v", "", strings.Repeat(v.oneOf("p", "q"), v.IntN(1<<v.IntN(16))))
	case "field":
		return v.oneOf(fmt.Sprint("f", v.IntN(8)), fmt.Sprint("f", v.IntN(2000)), longName)
	case "group", "consumer", "pid", "iid":
		return v.oneOf("x", "y")
	case "pattern":
		return v.oneOf("*", "[a-f]*", "?")
	case "id", "last-id", "start", "end":
		if c.Group == "stream" {
			return v.oneOf(fmt.Sprint(nowMs-v.Int64N(20), "-", v.IntN(3)), "0", map[string]string{"start": "-", "end": "+", "id": ">"}[placeholder])
		}
	case "unix-milliseconds", "unix-ms":
		return fmt.Sprint(nowMs + v.Int64N(200) - 5)
	case "ms":
		return fmt.Sprint(v.IntN(1 << v.IntN(9)))
	case "dead-letter-key":
		return v.oneOf("{str1}:dead", "{str2}:dead")
	case "factor", "acked":
		return v.oneOf("0", "1", "1.5")
	case "numids", "numpairs":
		return v.oneOf("1", "1", "2")
	case "cursor":
		return "0"
	}
	if placeholder != strings.ToUpper(placeholder) {
		return fmt.Sprint(v.IntN(1 << v.IntN(16)))
	}
	return placeholder
}

func (v *inventor) command(nowMs int64) (args [][]byte) {
	c := v.commands[v.IntN(len(v.commands))]
	if strings.HasPrefix(c.Name, "flush") && v.IntN(20) > 0 {
		return v.command(nowMs)
	}
	tokens := syntaxToken.FindAllString(c.Syntax, -1)
	args = bytes.Split([]byte(c.Name), []byte("|"))
	for _, placeholder := range v.expand(&tokens) {
		args = append(args, []byte(v.word(c, placeholder, nowMs)))
	}
	for ; len(args) > 1 && v.IntN(6) == 0; args = args[:len(args)-v.IntN(5)/4] {
		args[1+v.IntN(len(args)-1)] = []byte(v.oneOf(oddWords...))
	}
	return args
}

func (v *inventor) logged(nowMs int64) [][]byte {
	switch v.IntN(20) {
	case 0:
		return Tick()
	case 1:
		_, args := Transaction(nil, [][][]byte{v.command(nowMs), v.command(nowMs), v.command(nowMs)})
		return args
	}
	return v.command(nowMs)
}

func TestOneLogGivesOneResult(t *testing.T) {
	for seed := range *logSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			v, steady := newInventor(seed), newHarness(t)
			shaken := newHarnessOn(t, vfs.NewMem(), tinyBytes<<v.IntN(8))
			follower := newHarnessOn(t, vfs.NewMem(), tinyBytes<<v.IntN(8))
			follower.proto = reply.None
			for step := range 4000 {
				if v.IntN(4) == 0 {
					steady.nowMs += v.Int64N(1<<v.IntN(6)) - 1 // now and then backwards
				}
				shaken.nowMs, follower.nowMs = steady.nowMs, steady.nowMs
				args := v.logged(steady.nowMs)
				want, wantOutcome := steady.run(args, 0)
				if got, outcome := shaken.run(args, 0); got != want || outcome != wantOutcome {
					t.Fatalf("step %d: %.40q\n got: %.300q\nwant: %.300q", step, args, got, want)
				}
				follower.run(args, 0)

				switch h := []*harness{shaken, follower}[v.IntN(2)]; v.IntN(300) {
				case 0:
					h.reopen()
				case 1:
					h.reinstall()
				case 2:
					h.check(h.Sync())
				default: // a leader also reads outside the log
					var w reply.Writer
					w.Reset(reply.RESP3)
					follower.check(follower.View(h.nowMs, func(s *Step) { s.Run(v.command(h.nowMs), &w, 0) }))
					w.Reset(reply.None)
				}
				if step%1000 == 999 {
					if a, b, c := steady.digest(), shaken.digest(), follower.digest(); a != b || a != c {
						t.Fatalf("step %d: digests %x, %x and %x", step, a, b, c)
					}
				}
			}
		})
	}
}

func TestTheDigestSeesEveryChange(t *testing.T) {
	h, seen := newHarness(t), map[uint64]string{}
	h.pump(2*maxPackedFields, numbered("HSET h f# v", inOrder))
	h.check(h.Checkpoint("base"))
	for _, line := range []string{
		"GET k", "SET k 1", "SET k 2", "SET j 1", "SET k 1 EX 1", "SET k 1 EX 2", "HSET h f1 w", "HSET h f2 w",
		"SETRANGE k 20000 a", "SETRANGE k 20000 b", "braid.set stream-idmp-maxsize 5",
	} {
		h.check(h.Restore("base"))
		h.do(line)
		sum := h.digest()
		if other, taken := seen[sum]; taken {
			t.Errorf("%s and %s give one digest", line, other)
		}
		seen[sum] = line
	}
}

// FuzzCommands runs lines of words. The harness checks that each gets exactly one reply.
func FuzzCommands(f *testing.F) {
	v := newInventor(1)
	for range 100 {
		var script []byte
		for range 8 {
			script = append(append(script, bytes.Join(v.logged(1_000_000), []byte(" "))...), '\n')
		}
		f.Add(script[:min(len(script), 1000)])
	}
	h := newHarness(f)
	f.Fuzz(func(t *testing.T, script []byte) {
		h.t = t
		for _, line := range []string{
			"FLUSHALL", "SET a 1 EX 1", "HSET has1 f1 1", "XADD str1 999990 f v", "XADD str1 * f v",
			"XGROUP CREATE str1 x 0", "XREADGROUP GROUP x x COUNT 1 STREAMS str1 >",
		} {
			h.do(line)
		}
		for line := range bytes.Lines(script) {
			args := bytes.Split(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
			if c, err := ResolveLogged(args); err == nil {
				c.BlockTimeout(args)
			}
			h.doArgs(args, ReadOnly)
			h.doArgs(args, 0)
		}
	})
}
