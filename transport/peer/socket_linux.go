package peer

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func limitUnacknowledged(raw syscall.RawConn, limit time.Duration) error {
	return setOption(raw, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
}

// choosePortAtConnect keeps a bound dial from reserving a whole local port,
// of which many short connections would soon leave none.
func choosePortAtConnect(raw syscall.RawConn) error {
	return setOption(raw, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
}

func setOption(raw syscall.RawConn, level, option, value int) error {
	var optionErr error
	err := raw.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), level, option, value) })
	return cmp.Or(err, optionErr)
}
