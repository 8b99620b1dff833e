package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"braid/cluster"
)

type statusCommand struct {
	clientFlags
	JSON bool `help:"Print JSON."`
}

func (*statusCommand) Help() string {
	return `Of the cluster on this machine, and of one elsewhere:

    braid status
    braid status --addr a.example:6379 --password-file password --tls-ca ca.crt --json`
}

func (c *statusCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	status, err := askJSON[cluster.Status](ctx, c.clientFlags, "STATUS")
	switch {
	case err != nil:
		return err
	case c.JSON:
		err = printJSON(status)
	default:
		err = printTable(describeStatus(status))
	}
	if err == nil && !status.Healthy {
		return errors.New("the cluster is not healthy")
	}
	return err
}

// printTable lines up the tab-separated cells of text.
func printTable(text string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := table.Write([]byte(text))
	return errors.Join(err, table.Flush())
}

func describeStatus(status cluster.Status) string {
	out := &strings.Builder{}
	if status.Cluster != "" {
		fmt.Fprintf(out, "Cluster %s\n\nNODE\tADDRESS\tSTATE\tDISK USED\tDISK FREE\n", status.Cluster)
		for _, node := range status.Nodes {
			fmt.Fprintf(out, "%s\t%s\t%s\n", node.Name, cmp.Or(node.Addr, "-"), describeNode(node))
		}
		out.WriteString("\nSHARD\tSLOTS\tLEADER\tTERM\tREPLICAS\n")
	}
	for _, shard := range status.Shards {
		var replicas []string
		for _, replica := range shard.Replicas {
			replicas = append(replicas, fmt.Sprintf("%s (%s)", replica.Node, describeReplica(shard, replica)))
		}
		fmt.Fprintf(out, "%d\t%s\t%s\t%d\t%s\n", shard.ID, shard.Slots, cmp.Or(shard.Leader, "none"), shard.Term, strings.Join(replicas, ", "))
	}
	out.WriteString("\n")
	for _, problem := range status.Problems {
		fmt.Fprintf(out, "Problem: %s\n", problem)
	}
	if status.Healthy {
		out.WriteString("Every shard has a leader, and all its replicas vote and are caught up.\n")
	}
	return out.String()
}

func describeNode(node cluster.NodeStatus) string {
	state := "up"
	switch {
	case !node.Reachable:
		return "unreachable\t-\t-"
	case node.Leaving:
		state = "being removed"
	case node.DiskFull:
		state = "disk nearly full"
	}
	return fmt.Sprintf("%s\t%s\t%s", state, humanize.IBytes(uint64(node.DiskUsedBytes)), humanize.IBytes(uint64(node.DiskFreeBytes)))
}

func describeReplica(shard cluster.ShardStatus, replica cluster.ReplicaStatus) string {
	switch {
	case replica.Node == shard.Leader:
		return "leader"
	case !replica.Voter:
		return "not voting"
	case shard.Leader == "":
		return "lag unknown"
	case !replica.CaughtUp:
		return fmt.Sprintf("behind, lag %d", replica.Lag)
	}
	return fmt.Sprintf("lag %d", replica.Lag)
}
