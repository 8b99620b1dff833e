package resp

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// exchange returns a function that sends a pipeline and reads its replies, each of lines lines, without allocating.
func exchange(c *client, command string, depth, lines int) func() {
	pipeline := strings.Repeat(encode(strings.Fields(command)...), depth)
	encoded := []byte(pipeline)
	return func() {
		_, err := c.Write(encoded)
		for i := 0; i < depth*lines && err == nil; i++ {
			var line []byte
			if line, err = c.in.ReadSlice('\n'); err == nil && line[0] == '-' {
				err = io.ErrUnexpectedEOF
			}
		}
		if err != nil {
			c.t.Fatal(err)
		}
	}
}

var appendCommand = "xadd orders * payload " + strings.Repeat("x", 256)

func BenchmarkPipeline(b *testing.B) {
	n := startNodes(b, 1, 1, Config{})[0]
	for _, test := range []struct {
		command string
		lines   int
	}{{"ping", 1}, {"xlen orders", 1}, {appendCommand, 2}} {
		for _, depth := range []int{1, 100} {
			b.Run(fmt.Sprintf("%s/%d", strings.Fields(test.command)[0], depth), func(b *testing.B) {
				round := exchange(dial(b, n.clusterAddr), test.command, depth, test.lines)
				b.ReportAllocs()
				for b.Loop() {
					round()
				}
			})
		}
	}
}

// A pipeline allocates for its log entry, but not for each of its commands.
func TestCommandsDoNotAllocate(t *testing.T) {
	const depth = 500
	n := startNodes(t, 1, 1, Config{})[0]
	for command, lines := range map[string]int{"ping": 1, "xlen orders": 1, appendCommand: 2} {
		if allocations := testing.AllocsPerRun(50, exchange(dial(t, n.clusterAddr), command, depth, lines)); allocations > depth/2 {
			t.Errorf("%.20s: %.0f allocations for %d commands", command, allocations, depth)
		}
	}
}
