// Scale gives three Braid nodes with default settings far more than their memory holds, and checks
// that speed, memory and disk use stay within bounds. It exits 1 if one does not.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"braid/jepsen/bench/load"
)

// A run fills a fresh cluster, and records what it finds.
type run struct {
	name string
	do   func(*trial) error
}

var runs = []run{
	{"idle", idle},
	{"streams", manyStreams},
	{"pending", manyPending},
	{"groups", manyGroups},
	{"readers", manyReaders},
	{"ttl", manyExpiringKeys},
	{"delayed", manyScheduled},
	{"capped", cappedStreams},
	{"paced", pacedSpace},
	{"trimmed", trimmedSpace},
	{"history", longHistory},
}

type options struct {
	load.InputsFlag
	Runs   []string `help:"Runs to make." enum:"${runs}" default:"${runs}"`
	Shrink int      `help:"Divide sizes and waits by this, up to 1000. The bounds are meant for 1." default:"1"`
}

func main() {
	var names []string
	for _, run := range runs {
		names = append(names, run.name)
	}
	var o options
	cli := kong.Parse(&o, kong.Name("scale"), kong.Vars{"runs": strings.Join(names, ",")},
		kong.Description("Check Braid with far more data than memory. The history run needs 50 GB free under TMPDIR."))
	if o.Shrink < 1 || o.Shrink > 1000 {
		cli.Fatalf("--shrink must be from 1 to 1000")
	}
	load.Usual = load.Draw(o.Inputs)
	fmt.Printf("%v\n\n", load.Usual)
	fmt.Printf(findingFormat, "Run", "Figure", "Measured", "Bound", "Result")
	fmt.Printf(findingFormat, "---", "---", "---", "---", "---")
	var failures error
	for _, run := range runs {
		if slices.Contains(o.Runs, run.name) {
			failures = errors.Join(failures, run.try(o.Shrink, os.Stdout))
		}
	}
	cli.FatalIfErrorf(failures)
}
