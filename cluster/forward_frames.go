package cluster

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"braid/engine"
	"braid/engine/reply"
	"braid/fsm"
	"braid/transport/peer"
)

var errBadFrame = errors.New("malformed forwarding frame")

// The first byte of each frame on a forwarding connection.
const (
	frameRequest byte = iota + 1
	frameRelease
	frameParked
	frameResult
	framePiece // of a long reply; these follow the result
	frameLastPiece
)

// Within a result, each stretch of reply bytes is followed by one of these.
const (
	markEnd byte = iota
	markLongPart
)

// forwardErrors numbers the ways in which a forwarded request can end. An error precedes those that it wraps.
// The numbers are part of the protocol between nodes.
var forwardErrors = []error{nil, errNotLeader, ErrOutcomeUnknown, ErrUnavailable, ErrDiskFull, ErrInterrupted, ErrUnfinished, ErrNothing}

const forwardHeadBytes = 3 + 4 + 3*8 + 2

type forwardHead struct {
	proto     reply.Proto
	blocks    bool
	shard     ShardID
	term      uint64
	token     uint64
	timeout   time.Duration
	slotCount int
}

func (h forwardHead) encode() []byte {
	out := append(make([]byte, 0, forwardHeadBytes), frameRequest, byte(h.proto), 0)
	if h.blocks {
		out[2] = 1
	}
	out = binary.LittleEndian.AppendUint32(out, uint32(h.shard))
	out = binary.LittleEndian.AppendUint64(out, h.term)
	out = binary.LittleEndian.AppendUint64(out, h.token)
	out = binary.LittleEndian.AppendUint64(out, uint64(h.timeout))
	return binary.LittleEndian.AppendUint16(out, uint16(h.slotCount))
}

// decodeForward makes r alias the commands in frame.
func decodeForward(frame []byte, r *Request) (head forwardHead, err error) {
	if len(frame) < forwardHeadBytes || frame[0] != frameRequest {
		return head, errBadFrame
	}
	head = forwardHead{
		proto:   reply.Proto(frame[1]),
		blocks:  frame[2] == 1,
		shard:   ShardID(binary.LittleEndian.Uint32(frame[3:])),
		term:    binary.LittleEndian.Uint64(frame[7:]),
		token:   binary.LittleEndian.Uint64(frame[15:]),
		timeout: time.Duration(binary.LittleEndian.Uint64(frame[23:])),

		slotCount: int(binary.LittleEndian.Uint16(frame[31:])),
	}
	r.Reset(head.proto)
	r.token, r.slotCount = head.token, head.slotCount
	if r.commands, err = fsm.ParseCommands(frame[forwardHeadBytes:]); err != nil {
		return head, err
	}
	if head.proto != reply.RESP2 && head.proto != reply.RESP3 || head.blocks && r.Len() != 1 {
		return head, errBadFrame
	}
	position := 0
	for args := range r.decoder.All(r.commands.Bytes()) {
		command, err := engine.ResolveLogged(args)
		if err != nil {
			return head, err
		}
		if _, blocks := command.BlockTimeout(args); blocks && !head.blocks {
			return head, errBadFrame
		}
		r.classify(command, position)
		position++
	}
	return head, nil
}

func encodeParked(pinned [][]byte) []byte { return fsm.AppendCommand([]byte{frameParked}, pinned) }

func decodeParked(frame []byte) (pinned [][]byte, err error) {
	commands, err := fsm.ParseCommands(slices.Clone(frame[1:]))
	if err != nil || commands.Len() != 1 {
		return nil, errBadFrame
	}
	for args := range new(fsm.Decoder).All(commands.Bytes()) {
		pinned = slices.Clone(args)
	}
	return pinned, nil
}

// sendResult sends how r ended and its replies, then the long parts of those, piece by piece.
func sendResult(conn *peer.Conn, r *Request, result error) error {
	code := slices.IndexFunc(forwardErrors, func(err error) bool { return errors.Is(result, err) })
	frame := framePool.Get().(*frameBuffer)
	defer frame.release()
	frame.bytes = append(frame.bytes[:0], frameResult, byte(code))
	var longParts []reply.Source
	for i := range r.Replies.Len() {
		_ = r.Replies.Walk(i, i+1, func(text []byte) error {
			frame.bytes = append(binary.AppendUvarint(frame.bytes, uint64(len(text))), text...)
			return nil
		}, func(source reply.Source) error {
			frame.bytes, longParts = append(frame.bytes, markLongPart), append(longParts, source)
			return nil
		})
		frame.bytes = append(frame.bytes, markEnd)
	}
	err := conn.Send(frame.bytes)
	for _, source := range longParts {
		if err != nil {
			source.Close()
			continue
		}
		err = reply.Drain(source, r.Replies.Proto(), func(piece []byte) error { return conn.Send([]byte{framePiece}, piece) })
		if err == nil {
			err = conn.Send([]byte{frameLastPiece})
		}
	}
	return err
}

// forwardResult is a leader's answer. It keeps the connection until its long parts have been read.
type forwardResult struct {
	err       error
	conn      *peer.Conn
	done      func(clean bool)
	longParts int
	read      int // long parts read to their end
	closed    int
}

// decodeResult copies the replies in frame to r.
func decodeResult(frame []byte, r *Request) (*forwardResult, error) {
	if len(frame) < 2 || frame[0] != frameResult || int(frame[1]) >= len(forwardErrors) {
		return nil, errBadFrame
	}
	result := &forwardResult{err: forwardErrors[frame[1]], done: func(bool) {}}
	for rest := frame[2:]; len(rest) > 0; {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size >= uint64(len(rest)-width) {
			return nil, errBadFrame
		}
		rest = rest[width:]
		r.Replies.Raw(rest[:size])
		if rest[size] == markEnd {
			r.Replies.End()
		} else {
			r.Replies.Defer(&longPart{result: result, position: result.longParts})
			result.longParts++
		}
		rest = rest[size+1:]
	}
	if r.Replies.Len() > r.Len() || result.err == nil && r.Replies.Len() != r.Len() {
		return nil, errBadFrame
	}
	return result, nil
}

// attach gives the result its connection, which goes to done when no more is needed from it.
func (f *forwardResult) attach(conn *peer.Conn, done func(clean bool)) {
	f.conn, f.done = conn, done
	if f.longParts == 0 {
		done(true)
	}
}

// longPart is a reply.Source that is still on the leader.
type longPart struct {
	result   *forwardResult
	position int
}

func (p *longPart) Next(w *reply.Writer) (more bool, err error) {
	f := p.result
	frame := framePool.Get().(*frameBuffer)
	defer frame.release()
	// Parts arrive in order, so those that were passed over are skipped.
	for f.read <= p.position {
		if err := f.conn.SetReadDeadline(time.Now().Add(stallTime)); err != nil {
			return false, err
		}
		if err := frame.receive(f.conn); err != nil {
			return false, err
		}
		switch kind := frame.bytes[0]; {
		case kind == frameLastPiece:
			f.read++
		case kind != framePiece:
			return false, errBadFrame
		case f.read == p.position:
			w.Raw(frame.bytes[1:])
			return true, nil
		}
	}
	return false, f.conn.SetReadDeadline(time.Time{})
}

func (p *longPart) Close() {
	f := p.result
	if f.closed++; f.closed == f.longParts {
		f.done(f.read == f.longParts)
	}
}
