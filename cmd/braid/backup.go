package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"braid/cmd/braid/transfer"
)

type backupCommand struct {
	clientFlags
	File string `arg:"" help:"The file to write, or - for standard output."`
}

func (*backupCommand) Help() string {
	return `The cluster goes on serving. The file holds one consistent point of each shard.

    braid backup monday.braid
    braid backup - | ssh vault 'cat > monday.braid'`
}

func (c *backupCommand) Run(ctx context.Context) error {
	var summary transfer.Summary
	err := c.transfer(ctx, func(cluster transfer.Cluster) error {
		return writeOutput(c.File, func(out io.Writer) (err error) {
			summary, err = cluster.Backup(ctx, out)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	tell("Backed up %s in %s.", countKeys(summary.Keys), humanize.IBytes(uint64(summary.Bytes)))
	return nil
}

// writeOutput gives a file its name only once it is whole and on disk.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("standard output is a terminal: redirect it, or name a file")
		}
		return write(os.Stdout)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // such as a named pipe, which a rename would replace
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	file, err := os.CreateTemp(dir.Name(), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return dir.Sync()
}
