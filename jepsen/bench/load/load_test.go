package load

import (
	"encoding/json"
	"io"
	"net"
	"testing"

	"braid/jepsen/rig"
)

// answering returns a connection to a server that sends wire, whatever it is asked.
func answering(t *testing.T, wire string) *Conn {
	listener, err := net.Listen("tcp", rig.HostPort(rig.Loopback, 0))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	conn, err := Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), server.Close() })
	if _, err := io.WriteString(server, wire); err != nil {
		t.Fatal(err)
	}
	if err := server.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestOnlyRightRepliesCountAsWork(t *testing.T) {
	const id = "$3\r\n1-1\r\n"
	const entries = "*1\r\n*2\r\n" + id + "*2\r\n$1\r\nf\r\n$1\r\nv\r\n"
	const delivery = "*1\r\n*2\r\n$1\r\nk\r\n" + entries
	appendTwo := func(c *Conn) error { return NewAppender(c, []string{"k"}, Usual.Entry).Append(2) }
	appendDurably := func(c *Conn) error { c.Wait = true; return appendTwo(c) }
	consume := func(c *Conn) error {
		consumer := NewConsumer(c, "k", "g", "c")
		_, _ = consumer.Read() // an error sticks
		return consumer.Ack()
	}
	for _, test := range []struct {
		wire string
		work func(*Conn) error
		good bool
	}{
		{id + id, appendTwo, true},
		{id + "-OOM no\r\n", appendTwo, false},
		{id + "$-1\r\n", appendTwo, false},
		{id + "$2\r\nOK\r\n", appendTwo, false},
		{id, appendTwo, false},
		{id + id + ":1\r\n", appendDurably, true},
		{id + id + ":0\r\n", appendDurably, false},
		{delivery + ":1\r\n", consume, true},
		{delivery + ":0\r\n", consume, false},
		{"*-1\r\n", consume, false},
		{entries, func(c *Conn) error { return Range(c, "k", 1, 1) }, true},
		{entries, func(c *Conn) error { return Range(c, "k", 1, 2) }, false},
		{entries, func(c *Conn) error { return Range(c, "k", 2, 1) }, false},
	} {
		if err := test.work(answering(t, test.wire)); (err == nil) != test.good {
			t.Errorf("%q: got %v", test.wire, err)
		}
	}
}

func TestValuesAreJSONOfTheSizeAsked(t *testing.T) {
	for _, size := range []int{256, 4 << 10, 1 << 20} {
		if value := randomJSON(size); len(value) != size || !json.Valid(value) {
			t.Errorf("for %d bytes, got %d: %.300s", size, len(value), value)
		}
	}
}

func TestDrawnInputsRepeatAndKeepNamesApart(t *testing.T) {
	for seed := range uint64(6) {
		in := Draw(seed)
		if in != Draw(seed) || in.Entry == Draw(seed+1).Entry {
			t.Errorf("seed %d gives %v, and the next %v", seed, in, Draw(seed+1))
		}
		if value := in.Entry.Content.random(in.Entry.ValueBytes); len(value) != in.Entry.ValueBytes {
			t.Errorf("%v: got %q", in, value)
		}
		names := map[string]bool{}
		for n := range 10_000 {
			names[string(in.appendName(nil, "k:", n))] = true
		}
		if len(names) != 10_000 {
			t.Errorf("seed %d gives %d different names", seed, len(names))
		}
	}
}

func TestALaneHasOneOfThreeLeaders(t *testing.T) {
	for _, n := range []int{1, 12, 1000} {
		total := 0
		for lane, keys := range Keys("k", n) {
			total += len(keys)
			for _, key := range keys {
				if shard := rig.Slot(key) * 3 / rig.Slots; shard != lane/4 {
					t.Errorf("%s is in lane %d and shard %d", key, lane, shard)
				}
			}
		}
		if total != n {
			t.Errorf("got %d keys, want %d", total, n)
		}
	}
}
