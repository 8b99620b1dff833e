package transfer

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A backup is the magic text, a version byte, and frames:
//
//	length(4) zstd data(length) SHA-256 of all earlier bytes, checksums aside(32)
//
// The first frame is the manifest, the last is empty, and the others hold whole pieces.
// Since each checksum covers all before it, frames cannot be dropped or swapped either.
const (
	magic       = "Braid backup\n"
	fileVersion = 1
	// maxFrameBytes is far above the usual, since a key's name can take 64 MiB.
	maxFrameBytes = 72 << 20
)

var (
	errNotBackup = errors.New("the file is not a Braid backup")
	errCut       = errors.New("the backup is cut short")
	errAltered   = errors.New("the backup is damaged")
)

type manifest struct {
	Created  time.Time `json:"created"`
	Settings settings  `json:"settings"`
}

type fileWriter struct {
	out     io.Writer
	sum     hash.Hash
	encoder *zstd.Encoder
	frame   []byte
	written int64
}

func newFileWriter(out io.Writer, m manifest) (*fileWriter, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	w := &fileWriter{out: out, sum: sha256.New(), encoder: encoder, frame: append([]byte(magic), fileVersion)}
	return w, w.write(encoded)
}

// write adds a frame, which ends the file if content is empty.
func (w *fileWriter) write(content []byte) error {
	frame := append(w.frame, 0, 0, 0, 0)
	start := len(frame)
	if len(content) > 0 {
		frame = w.encoder.EncodeAll(content, frame)
	}
	binary.BigEndian.PutUint32(frame[start-4:], uint32(len(frame)-start))
	w.sum.Write(frame)
	frame = w.sum.Sum(frame)
	n, err := w.out.Write(frame)
	w.frame, w.written = frame[:0], w.written+int64(n)
	return err
}

type fileReader struct {
	manifest
	in      *bufio.Reader
	sum     hash.Hash
	decoder *zstd.Decoder
	frame   bytes.Buffer
	offset  int64
}

func newFileReader(in io.Reader) (*fileReader, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrameBytes))
	if err != nil {
		return nil, err
	}
	r := &fileReader{in: bufio.NewReader(in), sum: sha256.New(), decoder: decoder}
	head, err := r.read(len(magic) + 1)
	switch {
	case !bytes.HasPrefix([]byte(magic), head[:min(len(head), len(magic))]):
		return nil, errNotBackup
	case err != nil:
		return nil, err
	case head[len(magic)] != fileVersion:
		return nil, fmt.Errorf("the backup has format %d, and this release reads format %d: it is damaged, or from a newer release", head[len(magic)], fileVersion)
	}
	r.sum.Write(head)
	encoded, err := r.next()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &r.manifest); err != nil {
		return nil, fmt.Errorf("%w: %w", errAltered, err)
	}
	return r, nil
}

// read returns the next n bytes, valid until the next call. It takes memory only for those that arrive.
func (r *fileReader) read(n int) ([]byte, error) {
	r.frame.Reset()
	got, err := io.CopyN(&r.frame, r.in, int64(n))
	if r.offset += got; errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it ends after %d bytes", errCut, r.offset)
	}
	return r.frame.Bytes(), err
}

// next returns a frame's content, or io.EOF once the whole file has been checked.
func (r *fileReader) next() ([]byte, error) {
	start := r.offset
	head, err := r.read(4)
	if err != nil {
		return nil, err
	}
	r.sum.Write(head)
	length := binary.BigEndian.Uint32(head)
	if length > maxFrameBytes {
		return nil, fmt.Errorf("%w at byte %d", errAltered, start)
	}
	frame, err := r.read(int(length) + sha256.Size)
	if err != nil {
		return nil, err
	}
	if r.sum.Write(frame[:length]); !bytes.Equal(r.sum.Sum(nil), frame[length:]) {
		return nil, fmt.Errorf("%w: the checksum of bytes %d to %d is wrong", errAltered, start, r.offset)
	}
	if length == 0 {
		if _, err := r.in.ReadByte(); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: more follows its end at byte %d", errAltered, r.offset)
	}
	content, err := r.decoder.DecodeAll(frame[:length], nil)
	if err != nil {
		return nil, fmt.Errorf("%w at byte %d: %s", errAltered, start, err.Error())
	}
	return content, nil
}
