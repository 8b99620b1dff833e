package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// A connection opens with a hello, as a versioned record, and a welcome. Then
// requests and replies alternate. Each ends with a checksum of itself.

// hello binds every message on a connection to one group and two incarnations.
type hello struct {
	Group    ID
	From, To Member
}

// welcome answers a hello if the replica runs there. An empty frame does if not.
const welcome = "welcome"

type kind uint8

// The numbers are part of the protocol.
const (
	kindStatus kind = iota
	kindHeartbeat
	kindAppend
	kindPreVote
	kindVote
	kindForcedVote // to be considered even by a voter that still has a leader
	kindTakeOver
	kindChunk
	kindInstall
	kindCount
)

type request struct {
	kind kind
	term uint64
	// at is the entry before an append's first, or a candidate's last.
	at     position
	commit uint64 // append
	keep   uint64 // heartbeat: the first entry that some follower still needs

	transfer uint64 // chunk and install: which checkpoint
	serial   uint64 // chunk and install: how many chunks came before

	entries []*raft.Log // append
	name    string      // chunk: the file
	data    []byte      // chunk: its next bytes; install: the snapshot record
}

// reply is the state of the replica, and whether it did what was asked.
type reply struct {
	ok      bool
	leading bool
	// leaderless means that it has no leader, and is free to help elect one.
	leaderless bool
	term       uint64
	last       position
	commit     uint64
	clockNs    uint64
}

const (
	checksumBytes    = 4
	entryHeaderBytes = 8 + 1 + 4 // term, type, length
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian

	errMalformed = errors.New("malformed or corrupt Raft message")
)

func (r *request) numbers() [7]*uint64 {
	return [...]*uint64{&r.term, &r.at.Index, &r.at.Term, &r.commit, &r.keep, &r.transfer, &r.serial}
}

func (r *reply) numbers() [5]*uint64 {
	return [...]*uint64{&r.term, &r.last.Index, &r.last.Term, &r.commit, &r.clockNs}
}

func (r *reply) flags() [3]*bool { return [...]*bool{&r.ok, &r.leading, &r.leaderless} }

// encoder lays a request out as parts that share the data of its entries.
type encoder struct {
	head  []byte
	sum   [checksumBytes]byte
	parts [][]byte
}

// encode returns parts that are valid until the next call.
func (e *encoder) encode(r *request) [][]byte {
	head := append(e.head[:0], byte(r.kind))
	for _, number := range r.numbers() {
		head = order.AppendUint64(head, *number)
	}
	head = append(order.AppendUint32(head, uint32(len(r.name))), r.name...)
	head = order.AppendUint32(head, uint32(len(r.entries)))
	e.parts = append(e.parts[:0], nil)
	for _, entry := range r.entries {
		head = order.AppendUint32(append(order.AppendUint64(head, entry.Term), byte(entry.Type)), uint32(len(entry.Data)))
		e.parts = append(e.parts, entry.Data)
	}
	e.head, e.parts[0] = head, head
	e.parts = append(e.parts, r.data)
	var sum uint32
	for _, part := range e.parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	order.PutUint32(e.sum[:], sum)
	e.parts = append(e.parts, e.sum[:])
	return e.parts
}

// cursor reads a frame. Past its end it gives zeros, and turns bad.
type cursor struct {
	rest []byte
	bad  bool
}

func openFrame(frame []byte) cursor {
	end := len(frame) - checksumBytes
	if end < 0 || crc32.Checksum(frame[:end], castagnoli) != order.Uint32(frame[end:]) {
		return cursor{bad: true}
	}
	return cursor{rest: frame[:end:end]}
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.bad = true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) number(width uint64) (value uint64) {
	for _, b := range c.bytes(width) {
		value = value<<8 | uint64(b)
	}
	return value
}

// decodeRequest returns a request that shares frame, and that Raft can be given.
func decodeRequest(frame []byte) (r request, err error) {
	c := openFrame(frame)
	r.kind = kind(c.number(1))
	for _, number := range r.numbers() {
		*number = c.number(8)
	}
	r.name = string(c.bytes(c.number(4)))
	count := c.number(4)
	headers := cursor{rest: c.bytes(count * entryHeaderBytes)}
	if c.bad || r.kind >= kindCount || count > maxAppendEntries || r.at.Index+count < r.at.Index {
		return request{}, errMalformed
	}
	entries := make([]raft.Log, count)
	r.entries = make([]*raft.Log, count)
	earliest := max(r.at.Term, 1)
	for i := range entries {
		entry := &entries[i]
		entry.Index, entry.Term, entry.Type = r.at.Index+1+uint64(i), headers.number(8), raft.LogType(headers.number(1))
		entry.Data = c.bytes(headers.number(4))
		if c.bad || entry.Term < earliest || entry.Term > r.term {
			return request{}, errMalformed
		}
		if err := checkEntry(entry); err != nil {
			return request{}, fmt.Errorf("%w: %w", errMalformed, err)
		}
		earliest, r.entries[i] = entry.Term, entry
	}
	r.data = c.rest
	return r, nil
}

// checkEntry refuses what would make Raft panic.
func checkEntry(entry *raft.Log) (err error) {
	switch entry.Type {
	case raft.LogCommand, raft.LogNoop:
	case raft.LogConfiguration:
		_, err = decodeConfiguration(entry)
	default:
		err = fmt.Errorf("entry %d is of type %d", entry.Index, entry.Type)
	}
	return err
}

func (r *reply) encode(buf []byte) []byte {
	buf = append(buf[:0], 0)
	for i, flag := range r.flags() {
		if *flag {
			buf[0] |= 1 << i
		}
	}
	for _, number := range r.numbers() {
		buf = order.AppendUint64(buf, *number)
	}
	return order.AppendUint32(buf, crc32.Checksum(buf, castagnoli))
}

func decodeReply(frame []byte) (r reply, err error) {
	c := openFrame(frame)
	bits := c.number(1)
	for _, flag := range r.flags() {
		*flag, bits = bits&1 != 0, bits>>1
	}
	for _, number := range r.numbers() {
		*number = c.number(8)
	}
	if c.bad || bits != 0 || len(c.rest) > 0 {
		return reply{}, errMalformed
	}
	return r, nil
}
