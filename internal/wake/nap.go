package wake

import (
	"time"

	"golang.org/x/sys/unix"
)

// Nap blocks its thread for about d, which an idle Go process would round up to a millisecond. A signal may end it early.
func Nap(d time.Duration) {
	timeout := unix.NsecToTimeval(d.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &timeout)
}
