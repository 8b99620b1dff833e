package resp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/transport/resp/frame"
)

// errHangUp ends a connection in good order, after the replies so far.
var errHangUp = errors.New("hang up")

// replyError is an error for the client, and starts with its code. A command that
// fails with any other error ends the connection.
type replyError string

func (e replyError) Error() string { return string(e) }

const (
	errNoAuth     replyError = "NOAUTH Authentication required."
	errSyntax     replyError = "ERR syntax error"
	errNotInteger replyError = "ERR value is not an integer or out of range"
)

// conn is a client's connection. Its own goroutine has the fields that are not marked otherwise.
type conn struct {
	// Fixed, or safe for any goroutine:
	server   *Server
	id       int64
	reach    cluster.Reach
	opened   time.Time
	socket   *socket
	ctx      context.Context // ends when the connection is killed
	cancel   context.CancelFunc
	account  account
	activity activity

	in    input
	ahead *readAhead // nil unless it is reading or holds something
	out   output
	emit  func([]byte) error // write, bound once
	batch *batch             // nil between turns
	keys  [][]byte           // of the current command

	routedBy *cluster.Topology // what the current command goes by
	waited   time.Duration     // by a blocked command, before a split had it routed again

	profile
	authenticated bool
	habit         habit
	fence         fence
	transaction   transaction
	export        *export // nil unless one is open
	stopwatch     stopwatch
	splicing      bool // a queued connection command is running, and must not block

	mu        sync.Mutex
	published profile
	waiting   *wait // nil unless blocked
}

func newConn(s *Server, id int64, accepted net.Conn, reach cluster.Reach) *conn {
	c := &conn{server: s, id: id, reach: reach, opened: time.Now(), socket: newSocket(accepted), authenticated: s.password == nil}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.account.budget = s.budget
	c.in.buf = c.in.idle[:0]
	c.out.wrote = make(chan struct{}, 1)
	c.emit = c.write
	c.profile = profile{proto: reply.RESP2, queued: -1}
	c.published = c.profile
	return c
}

func (c *conn) isProxy() bool { return c.reach == cluster.Forward }

// kill closes the connection from any goroutine, whatever it is doing.
func (c *conn) kill() {
	c.cancel()
	// TLS says goodbye in Close, and would wait for a client that does not read.
	go c.socket.Close() //nolint:errcheck // nobody is left to tell
}

func (c *conn) serve() {
	err := c.fill()
	if err == nil && isForeign(c.in.unparsed()[0]) {
		err = c.rejectForeign()
	}
	for err == nil {
		if err = c.runArrived(); err == nil {
			err = c.fill()
		}
	}
	if hangUp := errors.Is(err, errHangUp); (hangUp || errors.Is(err, io.EOF)) && c.flush() == nil {
		c.awaitBacklog()
		if hangUp {
			linger(c.socket.Conn)
		}
	}
	c.close()
}

func (c *conn) close() {
	c.cancel()
	_ = c.socket.Close()
	c.awaitBacklog()
	if c.ahead != nil {
		c.ahead.reader.Wait()
	}
	if c.batch != nil {
		c.dropBatch()
	}
	c.closeExport()
	c.account.release(int(c.account.held.Load()))
	c.server.forget(c)
}

// runArrived runs every complete command in the input.
func (c *conn) runArrived() error {
	in := &c.in
	c.startLap()
	for c.ctx.Err() == nil {
		in.parser.Guest = !c.authenticated
		opening := in.consumed == 0 && len(in.unparsed()) > 0 && frame.IsInline(in.unparsed())
		args, ok, err := in.next()
		switch {
		case err != nil:
			c.fail(err)
			return errHangUp
		case !ok:
			if in.start > 0 && cap(in.buf) > maxBatchInputBytes {
				// The request has its own copy of a large command, which takes over the charge.
				c.openBatch().charge += c.shrinkInput()
			}
			return c.commit()
		case opening && isRequestLine(args):
			return c.rejectForeign()
		case len(args) > 0:
			if err := c.execute(args); err != nil {
				return err
			}
		}
	}
	return net.ErrClosed
}

// execute answers a command, or adds it to the batch.
func (c *conn) execute(args [][]byte) error {
	if c.openBatch().full(c.habit) {
		if err := c.commit(); err != nil {
			return err
		}
	}
	command, err := engine.Resolve(args)
	if err != nil && (is(args[0], "post") || is(args[0], "host:")) {
		return c.rejectForeign()
	}
	if err == nil && !c.authenticated && command.Flags&engine.NoAuth == 0 {
		err = errNoAuth
	}
	c.commands++
	if err != nil {
		c.reject(args, err)
		return nil
	}
	c.last = command
	c.beginCommand(args)
	if c.transaction.open && !bypassesQueue(command) {
		err = c.enqueue(command, args)
	} else if c.tracking.on {
		err = c.dispatchTracked(command, args)
	} else {
		err = c.dispatch(command, args)
	}
	c.endCommand(command)
	return c.report(err)
}

// report turns a replyError into a reply, and passes on an error that ends the connection.
func (c *conn) report(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[replyError](err); !ok {
		return err
	}
	c.fail(err)
	return nil
}

// A web page can make its visitor's browser send text of its choosing to a port
// on loopback: in an HTTP request, or inside a TLS or STUN handshake. The first
// byte or line gives each of them away.
func isForeign(first byte) bool {
	return first < ' ' && first != '\r' && first != '\n' && first != '\t'
}

func isRequestLine(words [][]byte) bool {
	return len(words) == 3 && bytes.HasPrefix(words[1], []byte("/")) && bytes.HasPrefix(words[2], []byte("HTTP/"))
}

func (c *conn) rejectForeign() error {
	c.server.foreignWarning.Do(func() {
		c.server.logger.Warn("closing a client that speaks HTTP, TLS or another protocol on a plain Redis port", "client", c.socket.RemoteAddr().String())
	})
	return errHangUp
}

var is = engine.IsWord
