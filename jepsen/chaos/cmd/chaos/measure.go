package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/measure"
)

// Rounds is how often a trial is repeated.
type Rounds int

func (r Rounds) Validate() error {
	if r < 1 {
		return errors.New("must be 1 or more")
	}
	return nil
}

type failoverCommand struct {
	Rounds  Rounds   `default:"15" help:"Failovers of each kind."`
	Targets []string `default:"braid,redis" enum:"braid,redis" help:"What to measure."`
}

func (cmd *failoverCommand) Run(ctx context.Context) error {
	if !isRoot() {
		return errors.New("isolating a node needs network namespaces, and so root")
	}
	var missed error
	fmt.Println("| Target | Leader's fate | Median | Worst |\n|---|---|---|---|")
	for _, target := range cmd.Targets {
		options := chaos.Options{Redis: target == "redis", Namespaces: true, Release: true}
		if err := withCluster(options, func(c *chaos.Cluster) error {
			c.StartWorkload()
			for _, failure := range measure.Failures {
				times, err := measure.Failover(ctx, c, failure.Fault, int(cmd.Rounds))
				if err != nil {
					return err
				}
				fmt.Printf("| %s | %s | %.2f s | %.2f s |\n", target, failure.Name, times.Median().Seconds(), times.Worst().Seconds())
				if !options.Redis && times.Worst() > failure.Bound {
					missed = errors.Join(missed, fmt.Errorf("%s: the bound is %v, and the times were %v", failure.Name, failure.Bound, times))
				}
			}
			if options.Redis {
				return nil
			}
			return verdict(c)
		}); err != nil {
			return err
		}
	}
	return missed
}

type rollingCommand struct {
	Rounds Rounds `default:"3" help:"Restarts of each node."`
}

func (cmd *rollingCommand) Run(ctx context.Context) error {
	return withCluster(chaos.Options{Release: true}, func(c *chaos.Cluster) error {
		load, err := measure.RollingRestart(ctx, c, int(cmd.Rounds))
		if err != nil {
			return err
		}
		fmt.Printf("%d restarts; %v\n", int(cmd.Rounds)*len(c.Nodes), load)
		return errors.Join(load.Err(), verdict(c))
	})
}

type resizeCommand struct {
	Rounds Rounds `default:"5" help:"Clusters to resize."`
	Full   bool   `help:"Append as fast as the machine allows."`
}

func (cmd *resizeCommand) Run(ctx context.Context) (missed error) {
	for range cmd.Rounds {
		if err := withCluster(chaos.Options{Release: true}, func(c *chaos.Cluster) error {
			load, err := measure.Resize(ctx, c, cmd.Full)
			if err != nil {
				return err
			}
			if fmt.Println(load); load.Slowest > measure.ResizeBound {
				missed = fmt.Errorf("a client waited longer than %v", measure.ResizeBound)
			}
			return errors.Join(load.Err(), verdict(c))
		}); err != nil {
			return err
		}
	}
	return missed
}

type steadyCommand struct {
	Duration time.Duration `default:"10m" help:"How long to go on."`
}

func (cmd *steadyCommand) Run(ctx context.Context) error {
	return withCluster(chaos.Options{Release: true}, func(c *chaos.Cluster) error {
		load, elections, err := measure.Steady(ctx, c, cmd.Duration)
		if err != nil {
			return err
		}
		fmt.Printf("%d elections in %v; %v\n", elections, cmd.Duration, load)
		if elections > 0 {
			err = errors.New("load alone caused an election")
		}
		return errors.Join(err, load.Err(), verdict(c))
	})
}
