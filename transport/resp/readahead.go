package resp

import (
	"bytes"
	"errors"
	"os"
	"sync"

	"braid/internal/wake"
)

// chunkBytes is the most that is read ahead, or written behind, in one piece.
const chunkBytes = 64 << 10

// chunkOverheadBytes is charged for each piece, so that many tiny ones count.
const chunkOverheadBytes = 64

// readAhead reads a socket while the connection's own goroutine is waiting. That
// notices a blocked client's departure, and lets a client finish writing a
// pipeline before it reads the replies.
type readAhead struct {
	recalled chan struct{} // poked when wanted is cleared
	reader   sync.WaitGroup

	mu      sync.Mutex
	wanted  bool // go on after the current read
	running bool
	chunks  []chunk
	size    int
	err     error  // how the input ended
	onEnd   func() // called if that happens while wanted
}

type chunk struct {
	bytes  []byte
	charge int
}

// startAhead reads ahead until stopAhead. onEnd is called if the input ends.
func (c *conn) startAhead(onEnd func()) {
	if c.ahead == nil {
		c.ahead = &readAhead{recalled: make(chan struct{}, 1)}
	}
	c.setReadTimeout(0)
	a := c.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wanted, a.onEnd = true, onEnd
	if a.err != nil {
		onEnd()
	} else if !a.running {
		a.running = true
		a.reader.Go(func() { c.runAhead(a) })
	}
}

// stopAhead leaves a read that is under way to finish: interrupting it would cost more.
func (c *conn) stopAhead() {
	if a := c.ahead; a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.wanted = false
		wake.Poke(a.recalled)
	}
}

func (c *conn) runAhead(a *readAhead) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.wanted && a.err == nil {
		size, free := min(max(a.size, idleInputBytes), chunkBytes), len(a.chunks) < 4 && a.size < idleInputBytes
		a.mu.Unlock()
		next, err := c.readChunk(size, free, a.recalled)
		a.mu.Lock()
		if len(next.bytes) > 0 {
			a.chunks, a.size = append(a.chunks, next), a.size+len(next.bytes)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if a.err = err; err != nil && a.wanted {
			a.onEnd()
		}
	}
	a.running = false
}

// readChunk reads up to size bytes. It returns none if it is recalled while it waits for memory.
func (c *conn) readChunk(size int, free bool, recalled <-chan struct{}) (chunk, error) {
	reserved := 0
	if !free {
		if !c.account.mayHoard() {
			c.activity.jammed.Store(true)
			defer c.activity.jammed.Store(false)
			<-recalled
			return chunk{}, nil
		}
		if reserved = size + chunkOverheadBytes; !c.account.reserve(reserved, large, recalled) {
			return chunk{}, nil
		}
	}
	buf := make([]byte, size)
	n, err := c.readSocket(buf)
	next := chunk{buf, reserved}
	if n == 0 {
		next = chunk{}
	} else if n < size {
		next = chunk{bytes.Clone(buf[:n]), min(reserved, n+chunkOverheadBytes)}
	}
	c.account.release(reserved - next.charge)
	return next, err
}

// takeAhead moves what has been read ahead to p.
func (c *conn) takeAhead(p []byte) (n int) {
	a := c.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.chunks) > 0 && n < len(p) {
		first := &a.chunks[0]
		copied := copy(p[n:], first.bytes)
		n, a.size = n+copied, a.size-copied
		if first.bytes = first.bytes[copied:]; len(first.bytes) == 0 {
			c.account.release(first.charge)
			*first, a.chunks = chunk{}, a.chunks[1:]
		}
	}
	return n
}

// finishAhead waits for the last read. If that gives nothing, the socket can be read directly again.
func (c *conn) finishAhead(p []byte) (n int, err error) {
	a := c.ahead
	a.reader.Wait()
	if n = c.takeAhead(p); n == 0 {
		err = a.err
	}
	if a.size == 0 && a.err == nil {
		c.ahead = nil
	}
	return n, err
}
