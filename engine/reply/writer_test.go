package reply

import (
	"errors"
	"testing"
)

func emitted(t *testing.T, w *Writer, first, end int) string {
	t.Helper()
	var out []byte
	if err := w.Emit(first, end, func(b []byte) error { out = append(out, b...); return nil }); err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestShapesInEachProtocol(t *testing.T) {
	for proto, want := range map[Proto]string{
		RESP2: "*2\r\n$1\r\nk\r\n*3\r\n$-1\r\n*-1\r\n*1\r\n$2\r\nhi\r\n-ERR a  +OK\r\n",
		RESP3: "%1\r\n$1\r\nk\r\n*3\r\n_\r\n_\r\n~1\r\n=6\r\ntxt:hi\r\n-ERR a  +OK\r\n",
		None:  "",
	} {
		var w Writer
		w.Reset(proto)
		outer := w.Mark()
		w.BulkString("k")
		w.Array(3)
		w.Nil()
		w.NilArray()
		w.Set(1)
		w.Text("hi")
		w.MapAt(outer, 1)
		w.End()
		w.Error("ERR a\r\n+OK")
		w.End()
		if got := emitted(t, &w, 0, w.Len()); got != want {
			t.Errorf("protocol %d: got %q, want %q", proto, got, want)
		}
	}
}

type countdown struct{ left, closed int }

func (c *countdown) Next(w *Writer) (bool, error) {
	w.Int(int64(c.left))
	c.left--
	return c.left > 0, nil
}

func (c *countdown) Close() { c.closed++ }

func TestDeferredPartsKeepTheirPlace(t *testing.T) {
	var w Writer
	w.Reset(RESP2)
	w.OK()
	w.End()
	start := w.Mark()
	w.Defer(&countdown{left: 2})
	w.Int(0)
	w.ArrayAt(start, 3)
	w.End()
	if head, whole := w.Head(1); whole || string(head) != "*3\r\n" {
		t.Errorf("head %q, whole %v", head, whole)
	}
	if got := emitted(t, &w, 1, 2); got != "*3\r\n:2\r\n:1\r\n:0\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestEverySourceIsClosedOnce(t *testing.T) {
	var w Writer
	discarded, rewound, interrupted, unread := &countdown{}, &countdown{}, &countdown{left: 5}, &countdown{}
	w.Defer(discarded)
	w.Reset(RESP2)
	w.Defer(rewound)
	w.Rewind(Mark{})
	w.Defer(interrupted)
	w.Defer(unread)
	w.End()
	broken := errors.New("broken pipe")
	if err := w.Emit(0, 1, func(b []byte) error {
		if len(b) > 0 {
			return broken
		}
		return nil
	}); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	w.Reset(RESP2)
	for i, source := range []*countdown{discarded, rewound, interrupted, unread} {
		if source.closed != 1 {
			t.Errorf("source %d was closed %d times", i, source.closed)
		}
	}
}
