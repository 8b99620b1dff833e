package rig

import (
	"bufio"
	"net"
	"strconv"
	"time"
)

// Conn is a plain RESP connection: no handshake, retry or redirect. Send HELLO 3 for RESP3.
// One goroutine may send while another receives.
type Conn struct {
	net.Conn
	// Timeout bounds each Flush and each Receive.
	Timeout time.Duration

	in     *bufio.Reader
	queued []byte
}

// Dial connects to a server.
func Dial(addr string) (*Conn, error) {
	return DialTimeout(addr, Patience)
}

// DialTimeout connects with a timeout that also becomes the connection's.
func DialTimeout(addr string, timeout time.Duration) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return nil, err
	}
	conn := NewConn(socket)
	conn.Timeout = timeout
	return conn, nil
}

// NewConn wraps a connection made some other way, such as with TLS.
func NewConn(socket net.Conn) *Conn {
	return &Conn{Conn: socket, Timeout: Patience, in: bufio.NewReader(socket)}
}

// Queue adds a command to the next Flush.
func (c *Conn) Queue(args ...string) {
	c.queued = AppendCommand(c.queued, args...)
}

// Flush sends the queued commands in one write.
func (c *Conn) Flush() error {
	if err := c.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.Write(c.queued)
	c.queued = c.queued[:0]
	return err
}

// Send sends a command without waiting for its reply.
func (c *Conn) Send(args ...string) error {
	c.Queue(args...)
	return c.Flush()
}

// Receive reads the next reply. An error reply is a Reply, not an error.
func (c *Conn) Receive() (Reply, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return Reply{}, err
	}
	return ReadReply(c.in)
}

// Do is Send, then Receive.
func (c *Conn) Do(args ...string) (Reply, error) {
	if err := c.Send(args...); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// Call is Do, with an error reply returned as a ReplyError.
func (c *Conn) Call(args ...string) (Reply, error) {
	reply, err := c.Do(args...)
	if err != nil {
		return reply, err
	}
	return reply, reply.Err()
}

// Call runs one command on a connection of its own.
func Call(addr string, args ...string) (Reply, error) {
	conn, err := Dial(addr)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = conn.Close() }()
	return conn.Call(args...)
}

// AppendCommand encodes a command.
func AppendCommand(dst []byte, args ...string) []byte {
	dst = appendLength(dst, Array, len(args))
	for _, arg := range args {
		dst = appendLength(dst, Bulk, len(arg))
		dst = append(append(dst, arg...), "\r\n"...)
	}
	return dst
}

func appendLength(dst []byte, kind Kind, length int) []byte {
	return append(strconv.AppendInt(append(dst, byte(kind)), int64(length), 10), "\r\n"...)
}
