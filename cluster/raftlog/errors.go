package raftlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
)

var (
	// ErrDamaged means that something which was synced is corrupt or missing.
	ErrDamaged = errors.New("damaged Raft files")
	// ErrNewerFormat means that a newer release wrote the log. It is left untouched.
	ErrNewerFormat = errors.New("written in a newer format than this release reads")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the Raft log is closed")

	errInvalid = errors.New("wrong checksum or identity")
)

// isDamage tells failed reads that condemn the file from those that do not,
// such as a lack of permission or of file descriptors.
func isDamage(err error) bool {
	return errors.Is(err, errInvalid) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

func readError(path, what string, err error) error {
	if isDamage(err) {
		return fmt.Errorf("%w: %s: %s: %w", ErrDamaged, path, what, err)
	}
	return fmt.Errorf("read %s: %s: %w", path, what, err)
}

func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write and sync %s: %w", path, err)
}
