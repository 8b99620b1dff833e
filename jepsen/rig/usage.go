package rig

import "time"

// Usage is what a running process has taken from the machine.
type Usage struct {
	ResidentBytes int64
	CPU           time.Duration // user and system time since it started
}
