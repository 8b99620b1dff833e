package load

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// Appender sends XADD to its streams in turn.
type Appender struct {
	conn   *Conn
	source *Source
	heads  [][]byte
	next   int
}

// NewAppender prepares XADD key options... * for each key.
func NewAppender(conn *Conn, keys []string, shape Shape, options ...string) *Appender {
	a := &Appender{conn: conn, source: NewSource(shape)}
	for _, key := range keys {
		a.heads = append(a.heads, shape.AppendHead(nil, slices.Concat([]string{"XADD", key}, options, []string{"*"})...))
	}
	return a
}

// AppendHead starts a command of args, followed by the fields of an entry of this shape.
func (s Shape) AppendHead(dst []byte, args ...string) []byte {
	return AppendArgs(AppendArray(dst, len(args)+2*s.Fields), args...)
}

// Queue adds one XADD to the connection's next pipeline.
func (a *Appender) Queue() {
	a.conn.Out = append(append(a.conn.Out, a.heads[a.next]...), a.source.Next().Fields...)
	if a.next++; a.next == len(a.heads) {
		a.next = 0
	}
}

// Append adds n entries in one pipeline.
func (a *Appender) Append(n int) error {
	for range n {
		a.Queue()
	}
	return a.conn.Exchange(func() {
		for range n {
			a.conn.ID()
		}
	})
}

// Fill appends n usual entries with the IDs 1-1 to 1-n, so that readers can name any of them.
func Fill(conn *Conn, key string, n int) error {
	head := AppendArgs(AppendArray(nil, 3+2*Usual.Entry.Fields), "XADD", key)
	return sendEntries(conn, n, func(out []byte, number int) []byte {
		return appendNumbered(append(out, head...), "1-", number)
	}, func() { conn.ID() })
}

// Schedule gives n usual entries to XSCHEDULE, and asks dueMs for the time of each.
func Schedule(conn *Conn, key string, n int, dueMs func() int) error {
	head := AppendArgs(AppendArray(nil, 5+2*Usual.Entry.Fields), "XSCHEDULE", "ADD", key, "AT")
	return sendEntries(conn, n, func(out []byte, _ int) []byte {
		return appendNumbered(append(out, head...), "", dueMs())
	}, conn.Skip)
}

// sendEntries pipelines commands numbered 1 to n, which each end in a usual entry.
func sendEntries(conn *Conn, n int, appendHead func(out []byte, number int) []byte, readReply func()) error {
	const pipeline = 500
	source := NewSource(Usual.Entry)
	for first := 1; first <= n; first += pipeline {
		count := min(pipeline, n-first+1)
		for i := range count {
			conn.Out = append(appendHead(conn.Out, first+i), source.Next().Fields...)
		}
		err := conn.Exchange(func() {
			for range count {
				readReply()
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Tomorrow returns a random time in milliseconds, from one to two days ahead.
func Tomorrow() int { return int(time.Now().Add(24*time.Hour + rand.N(24*time.Hour)).UnixMilli()) }

// Range reads count entries of a stream made by Fill, from the first-th on, and checks where they end.
func Range(conn *Conn, key string, first, count int) error {
	conn.Queue("XRANGE", key, "1-"+strconv.Itoa(first), "+", "COUNT", strconv.Itoa(count))
	var last []byte
	return conn.Exchange(func() {
		conn.Expect("the number of entries", conn.Entries(func(id []byte) { last = append(last[:0], id...) }), count)
		if want := "1-" + strconv.Itoa(first+count-1); string(last) != want {
			conn.Fail("the range ends at %s, not %s", last, want)
		}
	})
}

// Consumer reads one stream in a group, and remembers what it has yet to acknowledge.
type Consumer struct {
	conn       *Conn
	read, ack  []byte
	ids        []byte // encoded
	unacked    int
	collectIDs func(id []byte)
}

// NewConsumer prepares XREADGROUP with options such as COUNT. The group must exist.
func NewConsumer(conn *Conn, key, group, name string, options ...string) *Consumer {
	args := slices.Concat([]string{"XREADGROUP", "GROUP", group, name}, options, []string{"STREAMS", key, ">"})
	c := &Consumer{conn: conn, read: AppendArgs(AppendArray(nil, len(args)), args...), ack: AppendArgs(nil, "XACK", key, group)}
	c.collectIDs = func(id []byte) { c.ids = AppendArgs(c.ids, id) }
	return c
}

// Read acknowledges what is outstanding and takes new entries, in one pipeline. There must be some.
func (c *Consumer) Read() (int, error) {
	c.queueAck()
	c.conn.Out = append(c.conn.Out, c.read...)
	err := c.conn.Exchange(func() {
		c.readAck()
		c.conn.Expect("the number of streams", c.conn.Array(), 1)
		c.conn.Expect("a stream's length", c.conn.Array(), 2)
		c.conn.Skip()
		c.unacked = c.conn.Entries(c.collectIDs)
	})
	return c.unacked, err
}

// Ack acknowledges what is outstanding.
func (c *Consumer) Ack() error {
	c.queueAck()
	return c.conn.Exchange(c.readAck)
}

func (c *Consumer) queueAck() {
	if c.unacked > 0 {
		c.conn.Out = append(append(AppendArray(c.conn.Out, 3+c.unacked), c.ack...), c.ids...)
	}
}

func (c *Consumer) readAck() {
	if c.unacked > 0 {
		c.conn.Expect("the number acknowledged", c.conn.Int(), c.unacked)
	}
	c.ids, c.unacked = c.ids[:0], 0
}
