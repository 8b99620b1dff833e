// Chaos breaks a cluster of real processes while clients use it, and checks what they saw.
// It exits 1 if a promise was broken or a bound was missed.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

type commands struct {
	Run      runCommand      `cmd:"" default:"withargs" help:"Apply random faults, check the history and write a report."`
	Failover failoverCommand `cmd:"" help:"Time failover, beside Redis Cluster's."`
	Rolling  rollingCommand  `cmd:"" help:"Restart each node in turn under load, and count client errors."`
	Resize   resizeCommand   `cmd:"" help:"Go from three nodes to five and back under load, and time the longest pause."`
	Steady   steadyCommand   `cmd:"" help:"Run at full load without faults, and count elections."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal ends the faults, and a second the program
	parsed := kong.Parse(&commands{}, kong.Name("chaos"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Vars{"faults": chaos.Names(chaos.Faults)})
	parsed.FatalIfErrorf(parsed.Run())
}

func isRoot() bool { return os.Geteuid() == 0 }

// withCluster runs use on a healthy cluster, and removes all of it afterwards.
func withCluster(options chaos.Options, use func(*chaos.Cluster) error) (err error) {
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	c, err := chaos.New(r, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.Start(); err != nil {
		return err
	}
	return use(c)
}

// verdict is an error if the cluster's run had a violation.
func verdict(c *chaos.Cluster) error {
	r, err := c.Check()
	if err != nil {
		return err
	}
	for _, violation := range r.Violations {
		err = errors.Join(err, errors.New(violation.String()))
	}
	return err
}
