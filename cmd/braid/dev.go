package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"braid/cluster"
	"braid/cmd/braid/demo"
)

const (
	devNodes  = 3
	devMemory = memoryBudget(512 << 20) // for each node
	devHost   = "127.0.0.1"
)

type devCommand struct {
	Dir string `default:"braid-dev" help:"Where the three nodes keep their data."`
	shardsFlag
	Port      uint16 `default:"7001" help:"The first of three ports for Redis Cluster clients."`
	ProxyPort uint16 `default:"6379" help:"The port for plain Redis clients."`
	HTTPPort  uint16 `default:"8379" name:"http-port" help:"The port for the console, /livez, /readyz and /metrics."`
	Demo      bool   `help:"Run a sample order workflow, in keys named demo:*."`
}

func (*devCommand) Help() string {
	return `Start it, and write an entry from another terminal:

    braid dev
    redis-cli XADD orders '*' item book

With producers and consumers at work, to look at in the console:

    braid dev --demo

Beside a Redis that has port 6379, with one shard so that any keys can share a transaction:

    braid dev --proxy-port 6380 --shards 1 --dir one-shard`
}

func (c *devCommand) Run(ctx context.Context) error {
	plans, err := c.plan()
	if err != nil {
		return err
	}
	(devNodes * devMemory).limitHeap()
	running := make([]*instance, len(plans))
	var starting errgroup.Group
	for i, plan := range plans {
		starting.Go(func() (err error) {
			running[i], err = plan.start()
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	running[0].serveHTTP(running...)
	waiting, ctx := errgroup.WithContext(ctx)
	for _, i := range running {
		waiting.Go(func() error { return i.wait(ctx) })
	}
	if c.announce(ctx, running) && c.Demo {
		waiting.Go(func() error { return c.runDemo(ctx) })
	}
	if err := waiting.Wait(); err != nil {
		return err
	}
	var stopping errgroup.Group
	for _, i := range running {
		stopping.Go(i.stop)
	}
	return stopping.Wait()
}

func (c *devCommand) plan() ([]instancePlan, error) {
	if c.Port == 0 || c.Port > math.MaxUint16-devNodes+1 {
		return nil, errors.New("--port must be the first of three ports")
	}
	ports := binder{addr: netip.MustParseAddr(devHost)}
	plans, join := make([]instancePlan, devNodes), make([]string, devNodes)
	plans[0].proxyPort, plans[0].httpPort = ports.listen("proxy-port", c.ProxyPort), ports.listen("http-port", c.HTTPPort)
	for i := range plans {
		plans[i].clusterPort = ports.listen("port", c.Port+uint16(i))
	}
	for i := range plans {
		peers := ports.listen("port", 0)
		if ports.err != nil {
			return nil, ports.err
		}
		name := devName(i)
		join[i], plans[i].memory = peers.Addr().String(), devMemory
		plans[i].node = cluster.Config{
			Dir: filepath.Join(c.Dir, name), Name: name, Join: join, Shards: c.Shards,
			PeerListener: peers, Bind: ports.addr, PeerAddr: join[i], ClientHost: devHost, ClientPort: int(c.Port) + i,
			CheckInterval: 10 * time.Minute, Logger: newLogger(slog.LevelError).With("node", name),
		}
	}
	return plans, nil
}

func devName(position int) string { return fmt.Sprintf("node%d", position+1) }

// announce says how to connect, once that will work.
func (c *devCommand) announce(ctx context.Context, running []*instance) (ready bool) {
	for slices.ContainsFunc(running, func(i *instance) bool { return !i.node.Ready() }) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	shards := len(running[0].node.Topology().Shards)
	fmt.Printf(`Braid is ready. Nodes: %d. Shards: %d. Data: %s

  Plain clients    %[4]s:%[5]d    redis-cli -p %[5]d XADD orders '*' item book
  Cluster clients  %[4]s:%[6]d    redis-cli -c -p %[6]d XRANGE orders - +
  Health           braid status --addr %[4]s:%[5]d
  Console          http://%[4]s:%[7]d/
  Metrics          http://%[4]s:%[7]d/metrics

Ctrl-C stops it and keeps the data.
`, devNodes, shards, c.Dir, devHost, c.ProxyPort, c.Port, c.HTTPPort)
	if shards != c.Shards {
		fmt.Printf("This cluster keeps the number of shards that it was made with. For %d, use a new --dir.\n", c.Shards)
	}
	return true
}

func (c *devCommand) runDemo(ctx context.Context) error {
	db, err := clientFlags{Addr: fmt.Sprintf("%s:%d", devHost, c.ProxyPort)}.connect()
	if err != nil {
		return err
	}
	fmt.Printf(`
The demo is placing orders. Open http://%[1]s:%[2]d/ and look at:

  A lagging group    redis-cli -p %[3]d XINFO GROUPS %[4]s
  Dead letters       redis-cli -p %[3]d XRANGE '%[5]s' - +    (the first in 15 s)
  Scheduled entries  redis-cli -p %[3]d XSCHEDULE LIST %[6]s COUNT 3
  Policies           redis-cli -p %[3]d XPOLICY GET %[4]s
`, devHost, c.HTTPPort, c.ProxyPort, demo.Orders, demo.DeadLetters, demo.Shipments)
	demo.Run(ctx, db, newLogger(slog.LevelWarn))
	return nil
}
