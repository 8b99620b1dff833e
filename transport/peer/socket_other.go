//go:build !linux

package peer

import (
	"syscall"
	"time"
)

// These options are Linux's own. Elsewhere keepalives and callers' deadlines do the work.

func limitUnacknowledged(syscall.RawConn, time.Duration) error { return nil }

func choosePortAtConnect(syscall.RawConn) error { return nil }
