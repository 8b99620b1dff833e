//go:build faults

package main

import (
	"fmt"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cmd/braid/faults"
)

// A power cut is carried out between two runs of a node, by a run of its own.
func init() {
	cut := os.Getenv(faults.PowerCutVariable)
	if cut == "" {
		return
	}
	if err := faults.RunPowerCut(os.Getenv(faults.ControlVariable), cut, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "power cut:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// host returns a disk and a clock that fail on request.
func host() (vfs.FS, func() time.Time, error) {
	control := os.Getenv(faults.ControlVariable)
	if control == "" {
		return vfs.Default, time.Now, nil
	}
	hooks, err := faults.Open(control)
	if err != nil {
		return nil, nil, fmt.Errorf("fault hooks: %w", err)
	}
	hooks.RedirectResolver()
	go hooks.FollowPlan()
	return hooks.FS(), hooks.Now, nil
}
