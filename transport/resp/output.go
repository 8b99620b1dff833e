package resp

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"braid/internal/wake"
)

const (
	// smoothingBytes of backlog keep the socket busy while the next replies are made.
	smoothingBytes = 2 * chunkBytes
	// stuckTime without a write is taken to mean that the client is still sending.
	stuckTime = 20 * time.Millisecond
)

// output holds the replies that the socket would not take at once. A goroutine writes them.
type output struct {
	writing atomic.Bool
	wrote   chan struct{} // poked after each write, and when the goroutine ends
	since   int64         // input.consumed when the backlog began
	stuck   bool          // the connection has had to wait for its client

	mu      sync.Mutex
	backlog [][]byte
	size    atomic.Int64
}

// write adds encoded replies to the output.
func (c *conn) write(encoded []byte) error {
	b := c.batch
	if len(b.encoded)+len(encoded) <= chunkBytes {
		b.encoded = append(b.encoded, encoded...)
		return nil
	}
	err := c.send(b.encoded)
	if b.encoded = b.encoded[:0]; err != nil {
		return err
	}
	if len(encoded) > chunkBytes/2 {
		return c.send(encoded)
	}
	b.encoded = append(b.encoded, encoded...)
	return nil
}

// send passes encoded to the socket or copies it to the backlog.
func (c *conn) send(encoded []byte) error {
	o := &c.out
	for len(encoded) > 0 {
		if !o.writing.Load() {
			written := c.socket.tryWrite(encoded)
			c.countOutput(written)
			if encoded, o.since = encoded[written:], c.in.consumed; len(encoded) == 0 {
				break
			}
		}
		size := min(len(encoded), chunkBytes)
		if err := c.awaitRoom(size); err != nil {
			return err
		}
		c.writeBehind(encoded[:size])
		encoded = encoded[size:]
	}
	return nil
}

func (c *conn) countOutput(bytes int) {
	c.activity.bytesOut.Add(int64(bytes))
	c.server.stats.bytesOut.Add(int64(bytes))
}

// awaitRoom charges for size more bytes of backlog.
//
// A client may send a whole pipeline before it reads, so either its commands or
// their replies must be held. The replies are, as long as they are the smaller.
func (c *conn) awaitRoom(size int) error {
	o := &c.out
	defer c.stopAhead()
	for c.ctx.Err() == nil {
		backlog := o.size.Load()
		switch {
		case backlog == 0:
			c.account.charge(size)
			return nil
		case backlog < smoothingBytes && c.account.try(size, medium):
			return nil
		case backlog < c.in.consumed-o.since && c.authenticated && c.account.mayHoard():
			if c.account.reserve(size, large, o.wrote) {
				return nil
			}
			continue
		}
		select {
		case <-o.wrote:
		case <-time.After(stuckTime):
			if o.stuck = true; c.authenticated {
				c.startAhead(func() {})
			}
			<-o.wrote
			c.stopAhead()
		}
	}
	return net.ErrClosed
}

func (c *conn) writeBehind(encoded []byte) {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := len(o.backlog) - 1; last >= 0 && len(o.backlog[last])+len(encoded) <= chunkBytes {
		o.backlog[last] = append(o.backlog[last], encoded...)
	} else {
		o.backlog = append(o.backlog, slices.Clone(encoded))
	}
	o.size.Add(int64(len(encoded)))
	if !o.writing.Swap(true) {
		go c.writeBacklog()
	}
}

func (c *conn) writeBacklog() {
	o := &c.out
	defer wake.Poke(o.wrote)
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		first := o.backlog[0]
		o.backlog[0], o.backlog = nil, o.backlog[1:]
		o.mu.Unlock()
		written, err := c.socket.Write(first)
		if c.countOutput(written); err != nil {
			c.kill()
		}
		c.account.release(len(first))
		o.size.Add(int64(-len(first)))
		wake.Poke(o.wrote)
		o.mu.Lock()
	}
	o.backlog = nil
	o.writing.Store(false)
}

// awaitBacklog returns when the backlog has been written, or has failed to be.
func (c *conn) awaitBacklog() {
	for c.out.writing.Load() {
		<-c.out.wrote
	}
}
