package peer

import (
	"net"
	"testing"
	"time"
)

func TestPoolReusesByNodeAndService(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		c := a.mustGet(t, b, Raft)
		wantEcho(t, c, []byte("x"))
		must(t, c.SetDeadline(time.Now()))
		a.Put(c)
		if a.mustGet(t, b, Formation) == c || a.mustGet(t, b, Raft) != c || a.mustGet(t, b, Raft) == c {
			t.Fatal("the connection should be handed out once, for its own service")
		}
		wantEcho(t, c, []byte("its deadline is cleared"))
	})
}

func TestPoolDropsWhatCannotBeTrusted(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		b.Handle(Control, func(c *Conn) {
			if frame, _ := c.Receive(nil); len(frame) > 0 {
				_ = c.Send(frame)
				echo(c)
			}
		})
		awaitNews := func(c *Conn) { eventually(t, "the far side reacts", func() bool { return !isQuiet(c.socket) }) }
		for name, spoil := range map[string]func(*Conn){
			"closed there": func(c *Conn) { a.Put(c); must(t, c.Send()); awaitNews(c) },
			"unread reply": func(c *Conn) { must(t, c.Send([]byte("x"))); awaitNews(c); a.Put(c) },
			"timed out":    func(c *Conn) { _ = c.SetDeadline(time.Now()); _, _ = c.Receive(nil); a.Put(c) },
			"long idle":    func(c *Conn) { a.Put(c); a.pool.expire(time.Now().Add(2 * maxIdleTime)) },
			"restarted":    func(c *Conn) { a.Put(c); b.Started++; a.Learn(b.Card) },
		} {
			c := a.mustGet(t, b, Control)
			spoil(c)
			if a.mustGet(t, b, Control) == c {
				t.Fatalf("%s: handed out again", name)
			}
			wantFailure(t, c.Send(), net.ErrClosed)
		}
	})
}

func TestPoolIsBounded(t *testing.T) {
	a, b := pair(t, "")
	var conns []*Conn
	for range maxIdleConns + 5 {
		conns = append(conns, a.mustGet(t, b, Raft))
	}
	for _, c := range conns {
		a.Put(c)
	}
	eventually(t, "the surplus is closed", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.conns) == maxIdleConns
	})
}
