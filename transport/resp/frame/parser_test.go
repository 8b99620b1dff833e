package frame

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/redcon"
)

func encode(args ...string) []byte {
	encoded := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		encoded = redcon.AppendBulkString(encoded, arg)
	}
	return encoded
}

// parseAll feeds in to a parser step bytes at a time, moving the buffer at each step.
func parseAll(p Parser, in []byte, step int) (commands [][]string, err error) {
	var buffer []byte
	for piece := range slices.Chunk(in, step) {
		moved := slices.Concat(buffer, piece)
		clear(buffer)
		for buffer = moved; ; {
			args, size, err := p.Next(buffer)
			if err != nil {
				return commands, err
			}
			if size == 0 {
				break
			}
			if len(args) > 0 {
				var command []string
				for _, arg := range args {
					command = append(command, string(arg))
				}
				commands = append(commands, command)
			}
			buffer = buffer[size:]
		}
	}
	return commands, nil
}

var cases = []struct {
	in    string
	guest bool
	want  string
	err   error
}{
	{in: "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*1\r\n$2\r\n\r\n\r\n", want: `[["ECHO" ""] ["\r\n"]]`},
	{in: "*0\r\n*-1\r\n*-5\r\n\r\n \nPING\n", want: `[["PING"]]`},
	{in: "*1048576\r\n"},
	{in: "*1\r\n$67108864\r\n"},
	{in: "*1\n$4\nPING\n"},
	{in: "*x\r\n", err: errCount},
	{in: "*\r\n", err: errCount},
	{in: "*01\r\n", err: errCount},
	{in: "*+1\r\n", err: errCount},
	{in: "*-0\r\n", err: errCount},
	{in: "*1\rx", err: errCount},
	{in: "*3000000000\r\n", err: errCount},
	{in: "*1048577\r\n", err: errTooManyArgs},
	{in: "PING\r\n*1\r\n+PING\r\n", want: `[["PING"]]`, err: Error("expected '$', got '+'")},
	{in: "*1\r\n$-1\r\n", err: errLength},
	{in: "*1\r\n$-2\r\n", err: errLength},
	{in: "*1\r\n$9223372036854775807\r\n", err: errLength},
	{in: "*1\r\n$18446744073709551617\r\n", err: errLength},
	{in: "*2\r\n$1\r\na\r\n$67108864\r\n", err: errTooManyBytes},
	{in: "*1\r\n$1\r\nab\r\n", err: errUnterminated},
	{in: "*" + strings.Repeat("1", MaxLineBytes+1), err: errLongCount},
	{in: "*1\r\n$" + strings.Repeat("1", MaxLineBytes+1), err: errLongLength},
	{in: strings.Repeat("a", MaxLineBytes+1), err: errLongInline},
	{in: "*11\r\n", guest: true, err: errGuestCount},
	{in: "*2\r\n$1\r\na\r\n$16384\r\n", guest: true, err: errGuestLength},
	{in: strings.Repeat("a", MaxGuestBytes+1), guest: true, err: errGuestInline},
	{in: `ECHO "a\x41\n\q\xZZ\a\b\"" ""` + "\r\n", want: `[["ECHO" "aA\nqxZZ\a\b\"" ""]]`},
	{in: `ECHO 'a\'b\n' a"b c"` + "\n", want: `[["ECHO" "a'b\\n" "ab c"]]`},
	{in: "\v\fECHO\ta\vb\r\"c\"\v\r\n", want: `[["ECHO" "a\vb" "c"]]`},
	{in: "ECHO \"a\"b\r\n", err: errQuotes},
	{in: "ECHO 'a\r\n", err: errQuotes},
	{in: "ECHO \"a\\\n", err: errQuotes},
}

func TestCases(t *testing.T) {
	for _, c := range cases {
		for _, step := range []int{len(c.in), len(c.in)/50 + 1} {
			commands, err := parseAll(Parser{Guest: c.guest}, []byte(c.in), step)
			got := ""
			if commands != nil {
				got = fmt.Sprintf("%q", commands)
			}
			if got != c.want || fmt.Sprint(err) != fmt.Sprint(c.err) {
				t.Errorf("%.40q in steps of %d: got %s, %v; want %s, %v", c.in, step, got, err, c.want, c.err)
			}
		}
	}
}

// FuzzParser checks that the way input is cut changes nothing, and that redcon reads each command alike.
func FuzzParser(f *testing.F) {
	for _, c := range cases {
		if len(c.in) < 100 {
			f.Add([]byte(c.in), uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		whole, wholeErr := parseAll(Parser{}, in, len(in)+1)
		cut, cutErr := parseAll(Parser{}, in, int(step)+1)
		if fmt.Sprintf("%q %v", whole, wholeErr) != fmt.Sprintf("%q %v", cut, cutErr) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, cut, cutErr)
		}
		args, size, _ := new(Parser).Next(in)
		if len(args) == 0 || IsInline(in) {
			return
		}
		if other, err := redcon.Parse(in[:size]); err != nil || !slices.EqualFunc(args, other.Args, bytes.Equal) {
			t.Fatalf("got %q; redcon got %q, %v", args, other.Args, err)
		}
	})
}

func TestSlowArrivalIsLinear(t *testing.T) {
	in := encode(slices.Repeat([]string{"a"}, MaxArgs)...)
	deadline := time.Now().Add(20 * time.Second) // rescanning would take hours
	var p Parser
	for end := 1; end < len(in); end += 16 {
		if _, size, err := p.Next(in[:end]); size != 0 || err != nil || time.Now().After(deadline) {
			t.Fatalf("after %d bytes: size %d, error %v, %v left", end, size, err, time.Until(deadline))
		}
	}
	if args, size, err := p.Next(in); len(args) != MaxArgs || size != len(in) || err != nil {
		t.Fatalf("got %d arguments, size %d, error %v", len(args), size, err)
	}
}

var xadd = encode("XADD", "orders:7", "MAXLEN", "~", "100000", "*", "data", strings.Repeat("x", 256))

func TestNoAllocation(t *testing.T) {
	var p Parser
	for _, in := range [][]byte{xadd, []byte("SET a \"b c\"\r\n")} {
		if n := testing.AllocsPerRun(100, func() { _, _, _ = p.Next(in) }); n != 0 {
			t.Errorf("%.20q: %v allocations", in, n)
		}
	}
}

// BenchmarkXADD shows what it would cost to have redcon slice a command that is already framed.
func BenchmarkXADD(b *testing.B) {
	var p Parser
	b.Run("framer", func(b *testing.B) {
		for b.Loop() {
			_, _, _ = p.Next(xadd)
		}
	})
	b.Run("framer+redcon.Parse", func(b *testing.B) {
		for b.Loop() {
			_, size, _ := p.Next(xadd)
			_, _ = redcon.Parse(xadd[:size])
		}
	})
}
