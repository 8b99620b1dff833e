//go:build !faults

package main

import (
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// host returns the disk and the clock.
func host() (vfs.FS, func() time.Time, error) { return vfs.Default, time.Now, nil }
