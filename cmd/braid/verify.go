package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"braid/cluster"
)

type verifyCommand struct {
	clientFlags
	JSON bool `help:"Print JSON."`
}

func (*verifyCommand) Help() string {
	return `Every replica reads all its data, while the cluster goes on serving:

    braid verify --addr a.example:6379 --password-file password`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	verification, err := askJSON[cluster.Verification](ctx, c.clientFlags, "VERIFY")
	switch {
	case err != nil:
		return err
	case c.JSON:
		err = printJSON(verification)
	default:
		err = printTable(describeVerification(verification))
	}
	if err == nil && !verification.Equal {
		return errors.New("some replicas differ or did not answer")
	}
	return err
}

func describeVerification(verification cluster.Verification) string {
	out := &strings.Builder{}
	out.WriteString("SHARD\tLOG INDEX\tNODE\tDIGEST\n")
	for _, shard := range verification.Shards {
		if shard.Error != "" {
			fmt.Fprintf(out, "%d\t-\t-\t%s\n", shard.ID, shard.Error)
		}
		for _, replica := range shard.Replicas {
			fmt.Fprintf(out, "%d\t%d\t%s\t%s\n", shard.ID, shard.Index, replica.Node, cmp.Or(replica.Digest, replica.Error))
		}
	}
	if verification.Equal {
		out.WriteString("\nThe replicas of every shard are equal.\n")
	}
	return out.String()
}
