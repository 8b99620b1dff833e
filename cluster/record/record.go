// Package record stores small values in files that are replaced atomically,
// and that carry a format version and a checksum.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/internal/durable"
)

// Version is the format of every record.
const Version = 1

// ErrDamaged reports a file that is not what was written.
var ErrDamaged = errors.New("damaged")

// Encode returns a checksum line, then a version line, then value as JSON. The
// checksum covers the version, so damage is never taken for a newer format.
func Encode[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	body := fmt.Appendf(nil, "braid format %d\n%s\n", Version, text)
	return append(checksumLine(body), body...), nil
}

func checksumLine(body []byte) []byte {
	return fmt.Appendf(nil, "%08x\n", crc32.ChecksumIEEE(body))
}

// Decode reverses Encode.
func Decode[T any](data []byte) (value T, err error) {
	_, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(body), "braid format %d\n", &version); err != nil || !bytes.HasPrefix(data, checksumLine(body)) {
		return value, ErrDamaged
	}
	if version != Version {
		return value, fmt.Errorf("has format %d, and this release reads format %d: run a newer braid", version, Version)
	}
	_, text, _ := bytes.Cut(body, []byte("\n"))
	return value, json.Unmarshal(text, &value)
}

// Load reads the record at path. A missing file gives fs.ErrNotExist.
func Load[T any](disk vfs.FS, path string) (value T, err error) {
	file, err := disk.Open(path)
	if err != nil {
		return value, err
	}
	data, err := io.ReadAll(file)
	if err = errors.Join(err, file.Close()); err == nil {
		value, err = Decode[T](data)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// Lost reports whether err says that a record is missing or damaged.
func Lost(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) }

// Save durably replaces the record at path.
func Save[T any](disk vfs.FS, path string, value T) error {
	data, err := Encode(value)
	if err == nil {
		err = replace(disk, path, data)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replace(disk vfs.FS, path string, data []byte) error {
	draft := path + ".new"
	file, err := disk.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return Rename(disk, draft, path)
}

// Rename durably moves a file or directory.
func Rename(disk vfs.FS, from, to string) error {
	if err := disk.Rename(from, to); err != nil {
		return err
	}
	if disk.PathDir(from) != disk.PathDir(to) {
		if err := durable.SyncDir(disk, disk.PathDir(from)); err != nil {
			return err
		}
	}
	return durable.SyncDir(disk, disk.PathDir(to))
}

// MakeDir durably creates dir and those above it, if they are not there.
func MakeDir(disk vfs.FS, dir string) error {
	parent := disk.PathJoin(dir, "..") // PathDir would take a final slash for a level
	if _, err := disk.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := MakeDir(disk, parent); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return durable.SyncDir(disk, parent)
}
