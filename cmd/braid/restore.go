package main

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"braid/cmd/braid/transfer"
)

type restoreCommand struct {
	clientFlags
	File string `arg:"" help:"The backup to read, or - for standard input."`
}

func (*restoreCommand) Help() string {
	return `The cluster may have any size. It refuses clients until the whole file has been loaded and checked.

    braid restore monday.braid
    ssh vault cat monday.braid | braid restore -`
}

func (c *restoreCommand) Run(ctx context.Context) (err error) {
	file := os.Stdin
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	} else if term.IsTerminal(int(file.Fd())) {
		return errors.New("standard input is a terminal: redirect it, or name a file")
	}
	sizeBytes := int64(-1)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		sizeBytes = info.Size()
	}
	var summary transfer.Summary
	err = c.transfer(ctx, func(cluster transfer.Cluster) (err error) {
		summary, err = cluster.Restore(ctx, file, sizeBytes)
		return err
	})
	if err == nil {
		tell("Restored %s from the backup of %s.", countKeys(summary.Keys), summary.Created.Format(time.RFC3339))
	}
	return err
}
