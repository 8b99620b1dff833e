package resp

import (
	"errors"
	"net"
	"os"
	"time"

	"braid/cluster"
	"braid/transport/resp/frame"
)

const (
	// idleInputBytes is the buffer that a connection has without charge.
	idleInputBytes = 1 << 10
	// maxBatchInputBytes is the largest buffer that is kept for pipelines. A larger one serves one command.
	maxBatchInputBytes = cluster.MaxRequestBytes
	// maxFrameBytes has room for the largest command with its length lines.
	maxFrameBytes = frame.MaxCommandBytes + frame.MaxArgs*len("$1000\r\n\r\n") + frame.MaxLineBytes
	// keepInputTime is how long a silent connection keeps a buffer that has grown.
	keepInputTime = time.Second
)

// input holds what a client has sent and the connection has not yet parsed.
type input struct {
	parser   frame.Parser
	buf      []byte
	start    int
	consumed int64 // bytes parsed since the connection opened
	arrived  int   // bytes that came together last time
	timed    bool  // the socket has a read deadline
	idle     [idleInputBytes]byte
}

func (in *input) unparsed() []byte { return in.buf[in.start:] }

func (in *input) grown() bool { return cap(in.buf) > idleInputBytes }

// inputCharge counts a buffer twice, since its commands are copied into requests.
func inputCharge(capacity int) int {
	if capacity <= idleInputBytes {
		return 0
	}
	return 2 * capacity
}

// next returns the next complete command, if ok. It may have no arguments.
func (in *input) next() (args [][]byte, ok bool, err error) {
	args, size, err := in.parser.Next(in.unparsed())
	in.start += size
	in.consumed += int64(size)
	return args, size > 0, err
}

// move puts the unparsed bytes in a buffer of that capacity, and returns the old one's charge.
func (in *input) move(capacity int) (charge int) {
	charge, buf := inputCharge(cap(in.buf)), in.idle[:0]
	if capacity > idleInputBytes {
		buf = make([]byte, 0, capacity)
	}
	in.buf, in.start = append(buf, in.unparsed()...), 0
	in.parser.Release()
	return charge
}

// shrinkInput gives up as much of the buffer as it can, and returns the charge
// for that. The current command's arguments do not outlive it.
func (c *conn) shrinkInput() (charge int) {
	size := len(c.in.unparsed())
	c.keys = nil
	return c.in.move(size) - inputCharge(size)
}

// fill waits for more input. The replies so far are sent first, unless a fence holds them back.
func (c *conn) fill() error {
	in := &c.in
	if c.fence.up() {
		if arrived, err := c.fillBehindFence(); arrived || err != nil {
			return err
		}
	}
	if err := c.flush(); err != nil {
		return err
	}
	if until := c.server.drainUntil.Load(); until != nil && time.Now().After(*until) && !c.hasInput() {
		return errHangUp
	}
	for {
		var timeout time.Duration
		if in.grown() && len(in.unparsed()) == 0 {
			if timeout = keepInputTime; c.server.budget.scarce() {
				timeout = 0
				c.account.release(c.shrinkInput())
			}
		}
		err := c.receive(timeout)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if c.server.drainUntil.Load() == nil {
			c.account.release(c.shrinkInput())
		} else if !c.hasInput() { // a pause of this process also runs the deadline out
			return errHangUp
		}
	}
}

// receive adds what has arrived to the buffer, waiting for it until timeout (0: for ever).
func (c *conn) receive(timeout time.Duration) error {
	in := &c.in
	if err := c.makeRoom(); err != nil {
		return err
	}
	if len(in.buf) > 0 || c.transaction.charge > 0 {
		c.activity.expecting.Store(true)
		defer c.activity.expecting.Store(false)
	}
	for before := len(in.buf); ; {
		n, err := c.read(in.buf[len(in.buf):cap(in.buf)], timeout)
		if n == 0 {
			return err
		}
		in.buf = in.buf[:len(in.buf)+n]
		in.arrived = len(in.buf) - before
		// A full buffer suggests a pipeline, and all of it should share one commit.
		larger := min(4*cap(in.buf), maxBatchInputBytes)
		if len(in.buf) < cap(in.buf) || larger <= cap(in.buf) || !c.authenticated || !c.account.try(inputCharge(larger), large) {
			return nil
		}
		if c.account.release(in.move(larger)); !c.socket.hasInput() {
			return nil
		}
	}
}

// makeRoom leaves space in the buffer for the rest of the incomplete command, or for a good part of it.
func (c *conn) makeRoom() error {
	in := &c.in
	if in.start > 0 {
		in.buf, in.start = in.buf[:copy(in.buf, in.unparsed())], 0
	}
	need, _ := in.parser.Need()
	if need = max(need, len(in.buf)+1); need <= cap(in.buf) {
		return nil
	}
	capacity := max(need+idleInputBytes, min(2*cap(in.buf), maxFrameBytes))
	if !c.account.reserve(inputCharge(capacity)-inputCharge(cap(in.buf)), classOf(capacity), c.ctx.Done()) {
		return net.ErrClosed
	}
	in.move(capacity)
	return nil
}

func (c *conn) read(p []byte, timeout time.Duration) (n int, err error) {
	if c.ahead != nil {
		if n := c.takeAhead(p); n > 0 {
			return n, nil
		}
	}
	c.setReadTimeout(timeout)
	if c.ahead != nil {
		if n, err := c.finishAhead(p); n > 0 || err != nil {
			return n, err
		}
	}
	return c.readSocket(p)
}

func (c *conn) readSocket(p []byte) (n int, err error) {
	n, err = c.socket.Read(p)
	c.activity.bytesIn.Add(int64(n))
	c.server.stats.bytesIn.Add(int64(n))
	return n, err
}

func (c *conn) setReadTimeout(timeout time.Duration) {
	if timeout > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(timeout))
	} else if c.in.timed {
		_ = c.socket.SetReadDeadline(time.Time{})
	}
	c.in.timed = timeout > 0
	// Checked last, so that the deadline that Shutdown sets is never undone.
	if c.server.drainUntil.Load() != nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(drainQuietTime))
	}
}
