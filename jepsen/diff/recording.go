package diff

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"

	"braid/jepsen/rig"
)

const recordingFormat = 1

// SaveRecordings writes recordings to a file. It zeroes their times, so that the same scripts give the same file.
func SaveRecordings(path string, recordings []Recording) error {
	for _, recording := range recordings {
		for i := range recording.Outcomes {
			zeroTimes(&recording.Outcomes[i].Reply)
		}
	}
	var file bytes.Buffer
	packer, err := zstd.NewWriter(&file, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return err
	}
	encoder := gob.NewEncoder(packer)
	if err := errors.Join(encoder.Encode(recordingFormat), encoder.Encode(recordings), packer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o644)
}

func zeroTimes(reply *rig.Reply) {
	if reply.Kind == rig.Integer && strings.HasPrefix(reply.Text, clockMark) {
		reply.Text = clockMark + "0"
	}
	for i := range reply.Items {
		zeroTimes(&reply.Items[i])
	}
}

// LoadRecordings reads what SaveRecordings wrote.
func LoadRecordings(path string) ([]Recording, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unpacker, err := zstd.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer unpacker.Close()
	decoder := gob.NewDecoder(unpacker)
	var format int
	if err := decoder.Decode(&format); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if format != recordingFormat {
		return nil, fmt.Errorf("%s has format %d, not %d", path, format, recordingFormat)
	}
	var recordings []Recording
	if err := decoder.Decode(&recordings); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return recordings, nil
}
