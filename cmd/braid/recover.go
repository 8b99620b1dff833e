package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"braid/cluster"
)

type recoverCommand struct {
	Dir    string `default:"braid-data" help:"The data directory of the surviving node, which must be stopped."`
	DryRun bool   `help:"Only say what the node holds, to help choose among survivors."`
}

func (*recoverCommand) Help() string {
	return `Use it only when most nodes' data is gone for good. If they can come back, start them instead: that loses nothing.

See what each survivor holds, then recover from the best:

    braid recover --dir braid-data --dry-run
    braid recover --dir braid-data`
}

func (c *recoverCommand) Run() error {
	disk, _, err := host()
	if err != nil {
		return err
	}
	shards, err := cluster.Recover(disk, c.Dir, !c.DryRun)
	if err != nil {
		if shards != nil {
			err = errors.Join(err, errors.New("do not start the node before this command has succeeded"))
		}
		return err
	}
	out := &strings.Builder{}
	out.WriteString("SHARD\tSLOTS\tLAST WRITTEN HERE\n")
	for _, shard := range shards {
		fmt.Fprintf(out, "%d\t%s\t%s\n", shard.ID, shard.Slots, shard.LastWritten.Format(time.RFC3339))
	}
	out.WriteString(`
Writes that the lost nodes acknowledged without this one may be missing: all after
these times, and earlier ones if this node was behind. That includes XACKs, so entries
may be delivered again. Writes that were never acknowledged may appear.

`)
	if c.DryRun {
		out.WriteString("Nothing was changed.\n")
	} else {
		out.WriteString("This node is now a new cluster of one. Start it, then start the others with empty directories.\n")
	}
	return printTable(out.String())
}
