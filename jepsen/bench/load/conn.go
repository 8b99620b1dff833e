package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
	"time"

	"braid/jepsen/rig"
)

const readBufferBytes = 64 << 10

var waitForReplica = rig.AppendCommand(nil, "WAIT", "1", "0")

// Conn is a RESP2 connection. Its reading methods each take one reply, or the head of one, of the
// expected type. The first failure sticks: later reads return zeros, and Exchange returns it.
type Conn struct {
	net.Conn
	// Out holds the commands of the next Exchange.
	Out []byte
	// Wait ends each pipeline with WAIT 1 0, which makes a write to Redis reach a replica.
	Wait bool

	in  *bufio.Reader
	err error
}

// Dial connects to a server.
func Dial(addr string) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", addr, rig.Patience)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: socket, in: bufio.NewReaderSize(socket, readBufferBytes)}, nil
}

// Queue adds a command to Out.
func (c *Conn) Queue(args ...string) { c.Out = rig.AppendCommand(c.Out, args...) }

// Exchange sends Out as one pipeline, and calls read to take all its replies.
func (c *Conn) Exchange(read func()) error {
	if c.Wait {
		c.Out = append(c.Out, waitForReplica...)
	}
	c.Extend()
	if c.err == nil {
		_, c.err = c.Write(c.Out)
	}
	c.Out = c.Out[:0]
	read()
	if c.Wait && c.Int() < 1 {
		c.Fail("no replica has the pipeline")
	}
	return c.err
}

// Extend renews the deadline, for a reply that takes long to read.
func (c *Conn) Extend() {
	if c.err == nil {
		c.err = c.SetDeadline(time.Now().Add(rig.Patience))
	}
}

// Fail records that a reply was wrong, unless something failed earlier.
func (c *Conn) Fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// Expect fails unless a number read from a reply is the right one.
func (c *Conn) Expect(what string, got, want int) {
	if got != want {
		c.Fail("%s is %d, not %d", what, got, want)
	}
}

func (c *Conn) line(kind rig.Kind) []byte {
	if c.err != nil {
		return nil
	}
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		c.err = err
		return nil
	}
	if len(line) < 3 || line[0] != byte(kind) {
		c.Fail("expected a reply of type %c, got %q", kind, line)
		return nil
	}
	return line[1 : len(line)-2]
}

// count refuses a sign, and so a nil reply.
func (c *Conn) count(kind rig.Kind) int {
	line, n := c.line(kind), 0
	for _, digit := range line {
		if digit < '0' || digit > '9' {
			c.Fail("expected a count, got %c%s", kind, line)
			return 0
		}
		n = 10*n + int(digit-'0')
	}
	return n
}

// Int reads an integer that is not negative.
func (c *Conn) Int() int { return c.count(rig.Integer) }

// Array reads the length of an array.
func (c *Conn) Array() int { return c.count(rig.Array) }

// Status reads a simple string, which must be want.
func (c *Conn) Status(want string) {
	if got := c.line(rig.Simple); string(got) != want {
		c.Fail("expected +%s, got +%s", want, got)
	}
}

// Skip passes over a bulk string.
func (c *Conn) Skip() {
	if length := c.count(rig.Bulk); c.err == nil {
		_, c.err = c.in.Discard(length + 2)
	}
}

// ID reads an entry's ID, which is valid until the next read.
func (c *Conn) ID() []byte {
	length := c.count(rig.Bulk)
	if c.err != nil {
		return nil
	}
	id, err := c.in.Peek(length + 2)
	if err != nil {
		c.err = err
		return nil
	}
	_, _ = c.in.Discard(length + 2) // it is buffered
	if bytes.IndexByte(id, '-') < 1 {
		c.Fail("expected an ID, got %q", id)
	}
	return id[:length]
}

// Entries reads an array of stream entries and returns its length. It shows each ID to visit, if any.
func (c *Conn) Entries(visit func(id []byte)) int {
	entries := c.Array()
	for i := 0; i < entries && c.err == nil; i++ {
		c.Expect("an entry's length", c.Array(), 2)
		if id := c.ID(); visit != nil {
			visit(id)
		}
		for range c.Array() {
			c.Skip()
		}
	}
	return entries
}

// AppendArray encodes the head of a command with n arguments.
func AppendArray(dst []byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, '*'), int64(n), 10), "\r\n"...)
}

// AppendArgs encodes arguments.
func AppendArgs[T string | []byte](dst []byte, args ...T) []byte {
	for _, arg := range args {
		dst = append(strconv.AppendInt(append(dst, '$'), int64(len(arg)), 10), "\r\n"...)
		dst = append(append(dst, arg...), "\r\n"...)
	}
	return dst
}

// appendNumbered encodes one argument: prefix, then n.
func appendNumbered(dst []byte, prefix string, n int) []byte {
	var scratch [64]byte
	return AppendArgs(dst, strconv.AppendInt(append(scratch[:0], prefix...), int64(n), 10))
}
