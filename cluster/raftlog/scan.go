package raftlog

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math"
)

const scanBufferBytes = 256 << 10

// scanner verifies segments in constant memory, whatever their records claim.
type scanner struct{ *bufio.Reader }

func newScanner() scanner { return scanner{bufio.NewReaderSize(nil, scanBufferBytes)} }

func (r scanner) seek(file io.ReaderAt, offset int64) {
	r.Reset(io.NewSectionReader(file, offset, math.MaxInt64-offset))
}

func (r scanner) header(file io.ReaderAt, logID, number uint64) (segmentHeader, error) {
	r.seek(file, 0)
	b, err := r.Peek(blockBytes)
	if err != nil {
		return segmentHeader{}, err
	}
	h, err := parseSegmentHeader(b)
	if err == nil && (h.logID != logID || h.number != number) {
		err = errInvalid
	}
	_, _ = r.Discard(blockBytes) // just peeked
	return h, err
}

// records follows header. It verifies entries below limit, and returns the
// offsets of the valid ones with the reason, if any, why it stopped short.
func (r scanner) records(h segmentHeader, limit uint64) ([]int64, error) {
	offsets := []int64{blockBytes}
	for index := h.base; index < limit; index++ {
		size, err := r.record(h.salt, index)
		if err != nil {
			return offsets, err
		}
		offsets = append(offsets, offsets[len(offsets)-1]+size)
	}
	return offsets, nil
}

func (r scanner) record(salt, index uint64) (int64, error) {
	b, err := r.Peek(recordHeaderBytes)
	if err != nil {
		return 0, err
	}
	h, ok := parseRecordHeader(b, salt)
	if !ok || h.index != index {
		return 0, errInvalid
	}
	_, _ = r.Discard(recordHeaderBytes)
	var crc uint32
	for left := h.payloadBytes(); left > 0; left -= len(b) {
		if _, err := r.Peek(1); err != nil {
			return 0, err
		}
		b, _ = r.Peek(min(left, r.Buffered()))
		crc = crc32.Update(crc, castagnoli, b)
		_, _ = r.Discard(len(b))
	}
	if crc != h.payloadCRC {
		return 0, errInvalid
	}
	return int64(recordHeaderBytes + h.payloadBytes()), nil
}

// remains is what lies past a segment's last valid record.
type remains uint8

const (
	nothing    remains = iota
	tornBatch          // pieces of the batch that the first invalid record belongs to
	laterBatch         // proof that the first invalid record was once synced
)

// remains looks for record headers by their salt, since nothing past an invalid
// record says where the next one starts.
func (r scanner) remains(s *segment) (remains, error) {
	r.seek(s.file, s.end())
	salt, found := order.AppendUint64(nil, s.salt), nothing
	for {
		if _, err := r.Peek(recordHeaderBytes); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, err
		}
		window, _ := r.Peek(r.Buffered())
		skip := bytes.Index(window, salt)
		switch {
		case skip < 0:
			skip = len(window) - len(salt) + 1
		case skip == 0:
			h, ok := parseRecordHeader(window, s.salt)
			if ok && h.index-uint64(h.placeInBatch) > s.next() {
				return laterBatch, nil
			}
			found, skip = tornBatch, 1
		}
		_, _ = r.Discard(skip)
	}
}
