package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

// natsConn speaks just enough of the NATS protocol, so that NATS gets as cheap a client as the others.
type natsConn struct {
	net.Conn
	inbox string

	in                    *bufio.Reader
	out, replyTo, payload []byte
}

func dialNATS(addr string) (*natsConn, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &natsConn{Conn: socket, inbox: "in." + rand.Text()[:8], in: bufio.NewReaderSize(socket, 64<<10)}
	c.out = fmt.Appendf(nil, "CONNECT {\"verbose\":false}\r\nSUB %s 1\r\n", c.inbox)
	return c, nil
}

func (c *natsConn) publish(subject, replyTo string, payload []byte) {
	c.out = append(append(append(append(append(c.out, "PUB "...), subject...), ' '), replyTo...), ' ')
	c.out = append(strconv.AppendInt(c.out, int64(len(payload)), 10), "\r\n"...)
	c.out = append(append(c.out, payload...), "\r\n"...)
}

// flush sends what was published, and gives its answers until the timeout.
func (c *natsConn) flush(timeout time.Duration) error {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := c.Write(c.out)
	c.out = c.out[:0]
	return err
}

// receive returns the next message, which is valid until the next call.
func (c *natsConn) receive() (replyTo, payload []byte, err error) {
	for {
		line, err := c.in.ReadSlice('\n')
		switch {
		case err != nil:
			return nil, nil, err
		case bytes.HasPrefix(line, []byte("MSG ")):
			return c.readMessage(bytes.TrimSpace(line))
		case bytes.HasPrefix(line, []byte("PING")):
			c.out = append(c.out, "PONG\r\n"...)
		case !bytes.HasPrefix(line, []byte("INFO ")):
			return nil, nil, fmt.Errorf("NATS sent %q", line)
		}
	}
}

// readMessage follows the line MSG subject subscription [reply-to] size.
func (c *natsConn) readMessage(line []byte) (replyTo, payload []byte, err error) {
	space := bytes.LastIndexByte(line, ' ')
	size, err := strconv.ParseUint(string(line[space+1:]), 10, 24)
	if err != nil {
		return nil, nil, err
	}
	c.replyTo = append(c.replyTo[:0], line[bytes.LastIndexByte(line[:space], ' ')+1:space]...)
	c.payload = slices.Grow(c.payload[:0], int(size)+2)[:size+2]
	_, err = io.ReadFull(c.in, c.payload)
	return c.replyTo, c.payload[:size], err
}

// receiveStored reads JetStream's answer to a publication.
func (c *natsConn) receiveStored() error {
	_, answer, err := c.receive()
	if err == nil && (!bytes.Contains(answer, []byte(`"seq"`)) || bytes.Contains(answer, []byte(`"error"`))) {
		return fmt.Errorf("NATS answered %q", answer)
	}
	return err
}
