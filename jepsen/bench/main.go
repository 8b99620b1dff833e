// Bench measures Braid beside Redis and NATS JetStream, on this machine and in one run, and prints
// each ratio next to its target. It needs redis-server on PATH, and builds the other servers.
//
// Peers take turns, each on fresh servers, and a figure is the median of its runs. Every reply is
// checked, and so is what the servers hold afterwards. A failed check ends the program; a missed
// target does not, since it depends on the machine.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"braid/jepsen/bench/load"
)

type options struct {
	load.InputsFlag
	Rows       []string      `help:"Rows to run, as names or patterns such as 'size-*'." default:"*"`
	Peers      []peer        `help:"Peers to run." enum:"${peers}" default:"${peers}"`
	List       bool          `help:"List the rows and exit."`
	Duration   time.Duration `help:"Length of a run." default:"3s"`
	Runs       int           `help:"Runs of each peer." default:"3"`
	Hold       time.Duration `help:"Length of Braid's runs in a held row. Other peers keep to --duration." default:"1m"`
	HeldRuns   int           `help:"Runs of that length, up to --runs." default:"1"`
	Smoke      bool          `help:"Only show that the rows work: one brief run each, on little data."`
	CPUProfile string        `help:"Save the CPU profiles of Braid's nodes in this directory." type:"path" placeholder:"DIR"`
	Markdown   string        `help:"Also write the tables to this file." type:"path" placeholder:"FILE"`
	SVG        string        `help:"Write a chart of the ratios to this file." type:"path" placeholder:"FILE"`
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("bench"), kong.Vars{"peers": allPeers},
		kong.Description("Measure Braid beside Redis and NATS JetStream."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cli.FatalIfErrorf(o.run(ctx))
}

func (o options) run(ctx context.Context) error {
	if o.Runs < 1 || o.HeldRuns < 1 || o.Duration <= 0 || o.Hold <= 0 {
		return fmt.Errorf("--runs, --held-runs, --duration and --hold must be above zero")
	}
	if o.Smoke {
		o.Runs, o.Duration, o.Hold = 1, 100*time.Millisecond, 100*time.Millisecond
	}
	load.Usual = load.Draw(o.Inputs)
	chosen, err := chooseRows(o.Rows)
	if err != nil {
		return err
	}
	if o.List {
		for _, row := range chosen {
			fmt.Printf("%-18s %s\n", row.name, row.title)
		}
		return nil
	}

	var done report
	for _, row := range chosen {
		var measured result
		if measured, err = o.measure(ctx, row); err != nil {
			break // what has been measured is still worth printing
		}
		done = append(done, measured)
	}
	tables := done.markdown(o)
	fmt.Print("\n", tables)
	if err == nil && o.Markdown != "" {
		err = os.WriteFile(o.Markdown, []byte(tables), 0o644)
	}
	if err == nil && o.SVG != "" {
		err = os.WriteFile(o.SVG, []byte(done.chart()), 0o644)
	}
	return err
}

func chooseRows(patterns []string) ([]row, error) {
	var chosen []row
	for _, pattern := range patterns {
		matches := slices.DeleteFunc(allRows(), func(r row) bool {
			matched, _ := path.Match(pattern, r.name) // a bad pattern matches nothing
			return !matched
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("no row matches %q; --list shows the rows", pattern)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}
