// Braid is a durable, replicated server for Redis Streams.
package main

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"

	"braid/cluster"
)

type commandLine struct {
	Dev     devCommand     `cmd:"" help:"Run a three-node cluster in this process, on loopback."`
	Serve   serveCommand   `cmd:"" help:"Run one node."`
	Status  statusCommand  `cmd:"" help:"Show nodes, shards, leaders, lag and disk use. Exits 0 only if all is well."`
	Verify  verifyCommand  `cmd:"" help:"Compare the content of every shard's replicas. Exits 0 only if they are equal."`
	Backup  backupCommand  `cmd:"" help:"Write a live cluster's data to one file."`
	Restore restoreCommand `cmd:"" help:"Load a backup into an empty cluster."`
	Import  importCommand  `cmd:"" help:"Copy streams, strings and hashes from a running Redis or Valkey."`
	Remove  removeCommand  `cmd:"" help:"Move the replicas off some nodes, and forget the nodes."`
	Recover recoverCommand `cmd:"" help:"Make a new cluster from one stopped node, when a majority is lost for good."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

const description = `Redis Streams that never loses an acknowledged entry.

To try it, start a cluster and use any Redis client:

    braid dev
    redis-cli XADD orders '*' item book

Every flag is also an environment variable: --proxy-port is BRAID_PROXY_PORT.`

func newParser(ctx context.Context, line *commandLine) *kong.Kong {
	return kong.Must(line,
		kong.Name("braid"),
		kong.Description(description),
		kong.DefaultEnvars("BRAID"),
		kong.Vars{"max_shards": strconv.Itoa(cluster.MaxShards)},
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parser := newParser(ctx, new(commandLine))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser.FatalIfErrorf(checkSecretFlags(args))
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}
