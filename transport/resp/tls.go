package resp

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
)

// secureConn is a TLS connection whose Read returns all that has arrived. TLS
// itself gives one record at a time, which would cost a pipeline a commit for each.
type secureConn struct {
	*tls.Conn
	wire *wire
}

// wire is what a secureConn runs over.
type wire struct {
	*socket
	hasty bool // a Read fails rather than waits
}

func secure(conn net.Conn, config *tls.Config) net.Conn {
	w := &wire{socket: newSocket(conn)}
	return secureConn{tls.Server(w, config), w}
}

func (w *wire) Read(p []byte) (int, error) {
	if w.hasty && !w.hasInput() {
		return 0, os.ErrDeadlineExceeded // which TLS survives
	}
	return w.socket.Read(p)
}

func (c secureConn) Read(p []byte) (n int, err error) {
	if n, err = c.Conn.Read(p); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			_, _ = io.WriteString(c.wire, "-ERR this port needs TLS\r\n")
			linger(c.wire.Conn)
		}
		return n, err
	}
	c.wire.hasty = true
	for n < len(p) && err == nil {
		var more int
		more, err = c.Conn.Read(p[n:]) // TLS repeats a real failure at the next Read
		n += more
	}
	c.wire.hasty = false
	return n, nil
}
