package history

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const formatVersion = 1

// Work says what a stream's clients do, and so what is checked.
type Work string

// Only Plain keeps to the commands of Redis.
const (
	Plain  Work = ""
	Races  Work = "races"  // XAPPEND
	Jobs   Work = "jobs"   // XPOLICY GROUP
	Timers Work = "timers" // XSCHEDULE
)

// Stream is all that was done to one stream, its counter and its group.
type Stream struct {
	Key  string `json:"key"`
	Work Work   `json:"work,omitzero"`
	Ops  []Op   `json:"ops"`
}

type file struct {
	Version int `json:"version"`
	Stream
}

// Save writes the stream as gzipped JSON.
func (s Stream) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(f, gzip.BestSpeed) // fails only for a bad level
	return errors.Join(json.NewEncoder(zipped).Encode(file{formatVersion, s}), zipped.Close(), f.Close())
}

// Load reads what Save wrote.
func Load(path string) (Stream, error) {
	f, err := os.Open(path)
	if err != nil {
		return Stream{}, err
	}
	defer func() { _ = f.Close() }()
	var saved file
	zipped, err := gzip.NewReader(f)
	if err == nil {
		err = json.NewDecoder(zipped).Decode(&saved)
	}
	if err != nil {
		return Stream{}, fmt.Errorf("%s: %w", path, err)
	}
	if saved.Version != formatVersion {
		return Stream{}, fmt.Errorf("%s has format %d, not %d", path, saved.Version, formatVersion)
	}
	return saved.Stream, nil
}
