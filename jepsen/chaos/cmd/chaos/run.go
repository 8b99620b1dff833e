package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"braid/jepsen/chaos"
)

type runCommand struct {
	Faults   []string      `default:"all" help:"Faults to use: all, or some of ${faults}. Partitions, slow-links and lost-replies need root."`
	Duration time.Duration `help:"How long to go on. The default is 2m, or no limit with --count."`
	Count    int           `help:"Stop once this many faults have struck."`
	Seed     uint64        `help:"Fixes the choice of faults, though not the timing. The default is random."`
	Target   string        `default:"braid" enum:"braid,redis" help:"braid, or redis: Redis Cluster with a 1 s node timeout and appendfsync everysec."`
	Hold     time.Duration `help:"The longest that one fault lasts. The default is 2.5s, and 8s for Redis, which is slower to fail over."`
	Out      string        `default:".tools/chaos" type:"path" help:"Each run makes a directory here, for its report, history and logs."`
}

func (cmd *runCommand) Validate() error {
	if cmd.Duration < 0 || cmd.Count < 0 || cmd.Hold < 0 {
		return errors.New("--duration, --count and --hold cannot be negative")
	}
	return nil
}

func (cmd *runCommand) Run(ctx context.Context) (err error) {
	options := chaos.Options{Redis: cmd.Target == "redis", Namespaces: isRoot(), Seed: cmp.Or(cmd.Seed, 1+rand.Uint64N(1e9))}
	schedule := chaos.Schedule{Count: cmd.Count, Duration: cmd.Duration, Hold: cmp.Or(cmd.Hold, chaos.DefaultHold(options))}
	if cmd.Count == 0 && cmd.Duration == 0 {
		schedule.Duration = 2 * time.Minute
	}
	if schedule.Faults, err = options.ParseFaults(cmd.Faults); err != nil {
		return err
	}
	options.Namespaces = chaos.NeedNamespaces(schedule.Faults)
	dir := filepath.Join(cmd.Out, fmt.Sprintf("%s-%s-%d", cmd.Target, time.Now().Format("20060102-150405"), options.Seed))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "faults.log"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	options.Log, options.HistoryDir = io.MultiWriter(os.Stdout, log), filepath.Join(dir, "history")

	fmt.Printf("Seed %d. Faults: %s.\n", options.Seed, chaos.Names(schedule.Faults))
	if !isRoot() {
		fmt.Println("Without root there are no network faults.")
	}
	return withCluster(options, func(c *chaos.Cluster) error {
		c.StartWorkload()
		err := c.Torment(ctx, schedule)
		if err == nil {
			err = writeReport(c, filepath.Join(dir, "report.html"))
		}
		return errors.Join(err, copyLogs(c, dir))
	})
}

func writeReport(c *chaos.Cluster, path string) error {
	r, err := c.Check()
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := errors.Join(r.WriteHTML(&page), os.WriteFile(path, page.Bytes(), 0o644)); err != nil {
		return err
	}
	fmt.Printf("%s\nReport: %s\n", r.Summary(), path)
	if len(r.Violations) > 0 {
		return fmt.Errorf("%s broke a promise; see the report", r.System)
	}
	return nil
}

func copyLogs(c *chaos.Cluster, dir string) error {
	for _, n := range c.Nodes {
		log, err := os.ReadFile(n.LogPath)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, n.Name+".log"), log, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
