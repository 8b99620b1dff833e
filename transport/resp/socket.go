package resp

import (
	"net"
	"syscall"
	"time"
)

const (
	lingerQuietTime = 200 * time.Millisecond
	lingerTime      = 5 * time.Second
)

// socket adds operations that never wait to a connection. Under TLS they do
// nothing, which costs a hop to the writing goroutine.
type socket struct {
	net.Conn
	raw syscall.RawConn // nil under TLS

	// Kept here so that a write allocates no closure.
	write   func(fd uintptr) bool
	offered []byte
	taken   int
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	if plain, ok := conn.(syscall.Conn); ok {
		s.raw, _ = plain.SyscallConn()
	}
	s.write = func(fd uintptr) bool {
		s.taken, _ = syscall.Write(int(fd), s.offered)
		return true
	}
	return s
}

// tryWrite writes what the kernel takes at once. A failure is left for Write to report.
func (s *socket) tryWrite(b []byte) (written int) {
	if s.raw == nil {
		return 0
	}
	s.offered, s.taken = b, 0
	_ = s.raw.Write(s.write)
	s.offered = nil
	return max(s.taken, 0)
}

// hasInput reports whether a Read is known not to wait.
func (s *socket) hasInput() bool {
	if s.raw == nil {
		return false
	}
	var n int
	_ = s.raw.Control(func(fd uintptr) { n, _, _ = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
	return n > 0
}

// linger ends the output and discards input for a while. Closing with input
// unread would reset the connection, and the client could lose its last replies.
func linger(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	discarded := make([]byte, 4<<10)
	for start := time.Now(); time.Since(start) < lingerTime; {
		_ = conn.SetReadDeadline(time.Now().Add(lingerQuietTime))
		if _, err := conn.Read(discarded); err != nil {
			return
		}
	}
}
