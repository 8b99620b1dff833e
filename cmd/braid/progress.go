package main

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"braid/cluster"
	"braid/cmd/braid/transfer"
)

// transfer runs a backup, restore or import, with progress bars on a terminal.
func (f clientFlags) transfer(ctx context.Context, run func(transfer.Cluster) error) error {
	// Transfers wait out failures, so a wrong address must be noticed first. It may well be the Redis to import from.
	if _, err := askJSON[cluster.Status](ctx, f, "STATUS"); err != nil {
		return err
	}
	client, err := f.connect()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	endStage := func() {}
	defer func() { endStage() }()
	return run(transfer.Cluster{Client: client, Progress: func(stage string, totalBytes int64) func(int) {
		done := new(atomic.Int64)
		if endStage(); term.IsTerminal(int(os.Stderr.Fd())) {
			endStage = showBar(stage, totalBytes, done)
		}
		return func(bytes int) { done.Add(int64(bytes)) }
	}})
}

// showBar draws done at a steady pace, since it can change a million times a second.
func showBar(stage string, totalBytes int64, done *atomic.Int64) (end func()) {
	bar := progressbar.NewOptions64(totalBytes,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(stage), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount(),
	)
	ending, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for more := true; more; {
			select {
			case <-ending:
				more = false
			case <-time.After(100 * time.Millisecond):
			}
			_ = bar.Set64(done.Load())
		}
		tell("")
	}()
	return func() {
		close(ending)
		<-ended
	}
}

// tell writes a line to standard error, since standard output may carry a backup.
func tell(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func countKeys(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), "key", "")
}
