package raftlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/hashicorp/raft"
)

const (
	formatVersion = 1

	manifestMagic = "BRAIDMAN"
	segmentMagic  = "BRAIDSEG"
	magicBytes    = 8
	crcBytes      = 4

	// A block is the manifest or a segment's header: magic, version, five
	// numbers and a checksum. Later formats must keep this size, or older
	// releases would take them for damage.
	blockBytes = magicBytes + 4 + 5*8 + crcBytes

	// A record's header is its salt, index, term and time, the lengths of its
	// data and extensions, its place in its batch, the checksum of its payload,
	// its type, and the checksum of all these.
	recordHeaderBytes = 4*8 + 4*4 + 1 + crcBytes

	// MaxEntryBytes limits an entry's data and extensions together.
	MaxEntryBytes = 160 << 20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

func appendChecksum(b []byte, start int) []byte {
	return order.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

func checksumMatches(b []byte) bool {
	body := len(b) - crcBytes
	return crc32.Checksum(b[:body], castagnoli) == order.Uint32(b[body:])
}

type blockFields [5]uint64

func appendBlock(b []byte, magic string, fields blockFields) []byte {
	start := len(b)
	b = order.AppendUint32(append(b, magic...), formatVersion)
	for _, field := range fields {
		b = order.AppendUint64(b, field)
	}
	return appendChecksum(b, start)
}

func parseBlock(b []byte, magic string) (fields blockFields, err error) {
	if string(b[:magicBytes]) != magic || !checksumMatches(b[:blockBytes]) {
		return fields, errInvalid
	}
	if version := order.Uint32(b[magicBytes:]); version != formatVersion {
		return fields, fmt.Errorf("%w (%d, not %d)", ErrNewerFormat, version, formatVersion)
	}
	for i := range fields {
		fields[i] = order.Uint64(b[magicBytes+4+8*i:])
	}
	return fields, nil
}

type segmentHeader struct {
	logID    uint64
	number   uint64
	previous uint64 // the segment that holds entry base-1, if there was one
	base     uint64 // the index of the first record
	salt     uint64
}

func (h segmentHeader) encode() []byte {
	return appendBlock(nil, segmentMagic, blockFields{h.logID, h.number, h.previous, h.base, h.salt})
}

func parseSegmentHeader(b []byte) (segmentHeader, error) {
	f, err := parseBlock(b, segmentMagic)
	return segmentHeader{logID: f[0], number: f[1], previous: f[2], base: f[3], salt: f[4]}, err
}

type recordHeader struct {
	index, term               uint64
	appendedAtNs              int64 // 0 for the zero time
	dataBytes, extensionBytes uint32
	placeInBatch              uint32
	payloadCRC                uint32
	kind                      raft.LogType
}

func recordBytes(entry *raft.Log) int64 {
	return int64(recordHeaderBytes + len(entry.Data) + len(entry.Extensions))
}

func (h recordHeader) payloadBytes() int { return int(h.dataBytes) + int(h.extensionBytes) }

func appendRecordHeader(b []byte, salt uint64, entry *raft.Log, placeInBatch int) []byte {
	var appendedAtNs int64
	if !entry.AppendedAt.IsZero() {
		appendedAtNs = entry.AppendedAt.UnixNano()
	}
	start := len(b)
	b = order.AppendUint64(b, salt)
	b = order.AppendUint64(b, entry.Index)
	b = order.AppendUint64(b, entry.Term)
	b = order.AppendUint64(b, uint64(appendedAtNs))
	b = order.AppendUint32(b, uint32(len(entry.Data)))
	b = order.AppendUint32(b, uint32(len(entry.Extensions)))
	b = order.AppendUint32(b, uint32(placeInBatch))
	b = order.AppendUint32(b, crc32.Update(crc32.Checksum(entry.Data, castagnoli), castagnoli, entry.Extensions))
	return appendChecksum(append(b, byte(entry.Type)), start)
}

func parseRecordHeader(b []byte, salt uint64) (recordHeader, bool) {
	h := recordHeader{
		index:          order.Uint64(b[8:]),
		term:           order.Uint64(b[16:]),
		appendedAtNs:   int64(order.Uint64(b[24:])),
		dataBytes:      order.Uint32(b[32:]),
		extensionBytes: order.Uint32(b[36:]),
		placeInBatch:   order.Uint32(b[40:]),
		payloadCRC:     order.Uint32(b[44:]),
		kind:           raft.LogType(b[48]),
	}
	return h, order.Uint64(b) == salt && checksumMatches(b[:recordHeaderBytes]) && h.payloadBytes() <= MaxEntryBytes
}

// parseRecord points entry into b, which is one whole record.
func parseRecord(b []byte, salt, index uint64, entry *raft.Log) error {
	h, ok := parseRecordHeader(b, salt)
	payload := b[recordHeaderBytes:]
	if !ok || h.index != index || h.payloadBytes() != len(payload) || crc32.Checksum(payload, castagnoli) != h.payloadCRC {
		return errInvalid
	}
	*entry = raft.Log{Index: index, Term: h.term, Type: h.kind}
	if h.dataBytes > 0 {
		entry.Data = payload[:h.dataBytes:h.dataBytes]
	}
	if h.extensionBytes > 0 {
		entry.Extensions = payload[h.dataBytes:]
	}
	if h.appendedAtNs != 0 {
		entry.AppendedAt = time.Unix(0, h.appendedAtNs)
	}
	return nil
}
