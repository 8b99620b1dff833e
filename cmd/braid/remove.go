package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"braid/cluster"
)

const (
	removalPollTime = 500 * time.Millisecond
	// removalPatience is how long the cluster may fail to answer, as it does during an election or a restart.
	removalPatience = 30 * time.Second
)

type removeCommand struct {
	Names []string `arg:"" name:"name" help:"The nodes, as braid status names them."`
	clientFlags
	IfPresent bool `help:"Take a name that is not in the cluster as removed already."`
}

func (*removeCommand) Help() string {
	return `Name all the nodes that are to go in one call, so that no replica moves twice:

    braid remove braid-3 braid-4

It works on dead nodes too, and refuses what would lose data or a majority. If it is
interrupted, the cluster goes on; run it again to wait for the end.`
}

func (c *removeCommand) Run(ctx context.Context) error {
	c.Names = slices.Compact(slices.Sorted(slices.Values(c.Names)))
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	present, err := c.present(status)
	if err != nil {
		return err
	}
	var shown string
	for answered := time.Now(); ; {
		progress, err := c.ask(ctx)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted: the cluster goes on with a removal that has begun")
		case err != nil && time.Since(answered) > removalPatience:
			return err
		case err != nil:
		case progress.Refusal != "":
			return fmt.Errorf("nothing was removed: %s", progress.Refusal)
		case len(progress.Unknown) == len(c.Names):
			if len(present) > 0 {
				_, err = fmt.Printf("Removed %s. A removed node that is restarted joins as a new one.\n", strings.Join(present, ", "))
			}
			return err
		default:
			answered = time.Now()
			if line := describeRemoval(progress); line != shown {
				shown = line
				fmt.Fprintln(os.Stderr, line)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(removalPollTime):
		}
	}
}

func (c *removeCommand) status(ctx context.Context) (cluster.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return askJSON[cluster.Status](ctx, c.clientFlags, "STATUS")
}

func (c *removeCommand) ask(ctx context.Context) (cluster.Removal, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return askJSON[cluster.Removal](ctx, c.clientFlags, "REMOVE", c.Names...)
}

// present returns the names that the cluster has. It catches a mistyped one before any other node is drained.
func (c *removeCommand) present(status cluster.Status) (names []string, err error) {
	var known []string
	for _, node := range status.Nodes {
		known = append(known, node.Name)
	}
	for _, name := range c.Names {
		switch {
		case slices.Contains(known, name):
			names = append(names, name)
		case c.IfPresent:
			tell("The cluster has no node named %q.", name)
		default:
			return nil, fmt.Errorf("the cluster has no node named %q; its nodes are: %s", name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

func describeRemoval(progress cluster.Removal) string {
	line := fmt.Sprintf("Replicas left to move: %d", progress.Replicas)
	if progress.Waiting != "" {
		line += ". Waiting: " + progress.Waiting
	}
	return line
}

// restartIfRemoved starts the process afresh if its node was removed while it was stopped, so that it joins as new.
func restartIfRemoved(failure error) error {
	if !errors.Is(failure, cluster.ErrRemovedWhileAway) {
		return failure
	}
	binary, err := os.Executable()
	if err == nil {
		err = syscall.Exec(binary, os.Args, os.Environ())
	}
	return errors.Join(failure, err)
}
