package peer

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// MaxFrameBytes limits a frame of any service but Formation.
	MaxFrameBytes          = 160 << 20
	maxFormationFrameBytes = 64 << 10

	lengthBytes     = 4
	readBufferBytes = 8 << 10

	// A frame's length is believed up to trustedBytes. Beyond that, memory is
	// allocated at most growthFactor times ahead of what has arrived.
	trustedBytes = 64 << 10
	growthFactor = 8
)

// Conn carries frames between two nodes. One sender and one receiver may work
// at once, and anyone may set deadlines or close it.
type Conn struct {
	network *Network
	socket  net.Conn
	secure  *tls.Conn // nil without a secret
	corked  *corkedConn
	reader  *bufio.Reader

	remote        hello
	service       Service
	maxFrameBytes int
	spoiled       atomic.Bool // failed or closed: not to be pooled
	idleSince     time.Time   // guarded by the pool

	// Kept here so that Send does not allocate.
	length [lengthBytes]byte
	parts  [][]byte
	unsent net.Buffers
}

// Remote returns the card that the far side presented.
func (c *Conn) Remote() Card { return c.remote.Card }

// RemoteCluster returns the far side's cluster ID at the time of the handshake.
func (c *Conn) RemoteCluster() ClusterID { return c.remote.Cluster }

// Send writes the parts as one frame. It neither changes nor keeps them. A
// failed write, a timeout included, closes the connection, since part of the
// frame may have left.
func (c *Conn) Send(parts ...[]byte) error {
	total := 0
	for _, part := range parts {
		total += len(part)
	}
	if total > c.maxFrameBytes {
		return frameTooLarge(uint64(total), c.maxFrameBytes)
	}
	binary.BigEndian.PutUint32(c.length[:], uint32(total))
	c.parts = append(append(c.parts[:0], c.length[:]), parts...)
	c.unsent = c.parts
	err := c.writeUnsent()
	clear(c.parts)
	if err != nil {
		_ = c.Close()
	}
	return err
}

func (c *Conn) writeUnsent() error {
	if c.secure == nil {
		_, err := c.unsent.WriteTo(c.socket)
		return err
	}
	c.corked.cork()
	_, err := c.unsent.WriteTo(c.secure)
	return cmp.Or(err, c.corked.uncork())
}

// NextSize waits for the next frame, and returns the size that it claims. The frame stays unread.
func (c *Conn) NextSize() (int, error) {
	length, err := c.reader.Peek(lengthBytes)
	if err != nil {
		_ = c.Close()
		return 0, err
	}
	return int(binary.BigEndian.Uint32(length)), nil
}

// Receive returns the next frame, in buf if that has the capacity. The error is
// io.EOF if the far side closed between frames. A timeout between frames leaves
// the connection usable; a failure within one closes it.
func (c *Conn) Receive(buf []byte) ([]byte, error) {
	if _, err := c.reader.Peek(1); err != nil {
		c.spoiled.Store(true)
		return nil, err
	}
	frame, err := readFrame(c.reader, buf, c.maxFrameBytes)
	if err != nil {
		_ = c.Close()
	}
	return frame, err
}

func readFrame(r *bufio.Reader, buf []byte, maxBytes int) ([]byte, error) {
	length, err := r.Peek(lengthBytes)
	if err != nil {
		return nil, withinFrame(err)
	}
	claimed := uint64(binary.BigEndian.Uint32(length))
	if claimed > uint64(maxBytes) {
		return nil, frameTooLarge(claimed, maxBytes)
	}
	_, _ = r.Discard(lengthBytes) // just peeked
	size := int(claimed)
	for buf = buf[:0]; len(buf) < size; {
		have := len(buf)
		if room := nextRoom(have, size); room > cap(buf) {
			buf = append(make([]byte, 0, room), buf...)
		}
		buf = buf[:min(size, cap(buf))]
		if _, err := io.ReadFull(r, buf[have:]); err != nil {
			return nil, withinFrame(err)
		}
	}
	return buf, nil
}

// nextRoom counts down from the frame's size, so that all the steps before the
// last copy a seventh of it.
func nextRoom(have, size int) int {
	room := size
	for room > max(trustedBytes, have*growthFactor) {
		room = (room + growthFactor - 1) / growthFactor
	}
	return room
}

func withinFrame(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func frameTooLarge(size uint64, maxBytes int) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameTooLarge, size, maxBytes)
}

// Buffered reports whether the start of another frame has already been read
// from the socket. Only the receiver may call it.
func (c *Conn) Buffered() bool { return c.reader.Buffered() > 0 }

// SetDeadline is as in net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return c.socket.SetDeadline(t) }

// SetReadDeadline is as in net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.socket.SetReadDeadline(t) }

// SetWriteDeadline is as in net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.socket.SetWriteDeadline(t) }

// LocalAddr is as in net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// RemoteAddr is as in net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// Close releases a blocked Send or Receive. It sends no TLS goodbye, which
// could block: frames show for themselves whether they are complete.
func (c *Conn) Close() error {
	c.spoiled.Store(true)
	c.network.untrack(c)
	return c.socket.Close()
}
