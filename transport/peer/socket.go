package peer

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// TCP's retransmissions back off to minutes, so a connection that outlived a
	// partition would stay stalled long after it healed. It is dropped instead.
	silenceLimit = 4 * time.Second
	// The limit also applies to a receiver that does not read, and a forwarded
	// reply is read no faster than its client takes it.
	forwardSilenceLimit = time.Minute
	keepAliveProbes     = 2
)

// limitSilence has the kernel fail the connection when the far host stops
// acknowledging, whether or not there is anything to send.
func limitSilence(socket net.Conn, service Service) error {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	limit := silenceLimit
	if service == Forward {
		limit = forwardSilenceLimit
	}
	err := tcp.SetKeepAliveConfig(net.KeepAliveConfig{
		Enable: true, Idle: limit / 2, Interval: limit / 2 / keepAliveProbes, Count: keepAliveProbes,
	})
	if err != nil {
		return err
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	return limitUnacknowledged(raw, limit)
}

// isQuiet reports, without blocking, that a dialled socket is open and has
// nothing to read: neither data, nor an end, nor an error.
func isQuiet(socket net.Conn) bool {
	raw, err := socket.(*net.TCPConn).SyscallConn()
	if err != nil {
		return false
	}
	var peekErr error
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, peekErr = unix.Recvfrom(int(fd), b[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	})
	return err == nil && errors.Is(peekErr, unix.EAGAIN)
}
