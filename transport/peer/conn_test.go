package peer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/iotest"
	"time"
)

func claim(size int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

func framed(frame []byte) []byte { return append(claim(len(frame)), frame...) }

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestFramesArriveWhole(t *testing.T) {
	data := noise(65 << 20)
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		c := a.mustGet(t, b, Raft)
		for _, size := range []int{0, 1, readBufferBytes, trustedBytes, trustedBytes + 1, corkBytes + 1, len(data), 3} {
			wantEcho(t, c, data[:size/3], nil, data[size/3:size])
		}
	})
}

func TestFrameLimits(t *testing.T) {
	a, b := pair(t, "")
	failures := make(chan error, 1)
	for service, limit := range map[Service]int{Formation: maxFormationFrameBytes, Raft: MaxFrameBytes} {
		c := a.mustGet(t, b, service)
		wantFailure(t, c.Send(make([]byte, limit), []byte("x")), ErrFrameTooLarge)
		wantEcho(t, c, []byte("a refused frame leaves it usable"))

		b.Handle(service, func(c *Conn) { _, err := c.Receive(nil); failures <- err })
		_, err := a.mustGet(t, b, service).socket.Write(claim(limit + 1))
		must(t, err)
		wantFailure(t, <-failures, ErrFrameTooLarge)
	}
}

func TestMemoryFollowsTheBytesThatArrive(t *testing.T) {
	const slack = 32 << 10
	for _, c := range []struct{ claimed, arrived, budget int }{
		{MaxFrameBytes, 0, trustedBytes},
		{MaxFrameBytes, 100, trustedBytes},
		{MaxFrameBytes, 1 << 20, (growthFactor + 2) << 20},
		{7 << 20, 7 << 20, 8 << 20},
	} {
		r := bufio.NewReader(bytes.NewReader(append(claim(c.claimed), make([]byte, c.arrived)...)))
		var err error
		if n := allocatedBy(func() { _, err = readFrame(r, nil, MaxFrameBytes) }); n > c.budget+slack {
			t.Errorf("%+v: allocated %d bytes", c, n)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) != (c.arrived < c.claimed) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTimeoutBetweenFramesIsHarmless(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		c := a.mustGet(t, b, Raft)
		must(t, c.SetReadDeadline(time.Now().Add(time.Millisecond)))
		_, err := c.Receive(nil)
		wantFailure(t, err, os.ErrDeadlineExceeded)
		must(t, c.SetReadDeadline(time.Time{}))
		wantEcho(t, c, []byte("x"))
	})
}

func TestHalfSentFrameEndsTheConnection(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, a, b node) {
		resume, failures := make(chan struct{}), make(chan error, 1)
		b.Handle(Raft, func(c *Conn) {
			<-resume
			var err error
			for err == nil {
				_, err = c.Receive(nil)
			}
			failures <- err
		})
		c := a.mustGet(t, b, Raft)
		must(t, c.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		err := c.Send(make([]byte, 64<<20))
		close(resume)
		wantFailure(t, err, os.ErrDeadlineExceeded)
		wantFailure(t, c.SetWriteDeadline(time.Time{}), net.ErrClosed)
		wantFailure(t, <-failures)
	})
}

func FuzzReadFrame(f *testing.F) {
	const limit = 1 << 20
	f.Add(append(framed([]byte("one")), framed(nil)...), uint8(0))
	f.Add(framed(noise(300)), uint8(200))
	f.Add(append(claim(limit), 1), uint8(1))
	f.Add(claim(limit+1), uint8(0))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff}, uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, room uint8) {
		r, frame := bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(input)), 16), make([]byte, room)
		for {
			var err error
			if frame, err = readFrame(r, frame, limit); err != nil {
				break
			}
			var ok bool
			if input, ok = bytes.CutPrefix(input, framed(frame)); !ok {
				t.Fatalf("read %q, which was not sent", frame)
			}
		}
		if len(input) >= lengthBytes && int(binary.BigEndian.Uint32(input)) <= min(limit, len(input)-lengthBytes) {
			t.Fatalf("refused the whole frame at the start of %q", input)
		}
	})
}

func BenchmarkEcho(b *testing.B) {
	for _, secret := range []string{"", testSecret} {
		for _, size := range []int{300, 30 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("TLS=%t/%d", secret != "", size), func(b *testing.B) {
				from, to := pair(b, secret)
				c, frame := from.mustGet(b, to, Raft), noise(size)
				b.SetBytes(int64(2 * size))
				b.ReportAllocs()
				for b.Loop() {
					must(b, c.Send(frame))
					_, err := c.Receive(frame)
					must(b, err)
				}
			})
		}
	}
}
