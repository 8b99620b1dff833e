package transfer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// ledger is a list of keys in a temporary file, since there may be more than memory holds.
type ledger struct {
	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
}

func newLedger() (*ledger, error) {
	file, err := os.CreateTemp("", "braid-import-")
	if err != nil {
		return nil, fmt.Errorf("an import lists its keys in a temporary file; set TMPDIR to a writable directory: %w", err)
	}
	// Without a name, it goes however the process ends.
	return &ledger{file: file, out: bufio.NewWriter(file)}, os.Remove(file.Name())
}

func (l *ledger) close() { _ = l.file.Close() }

func (l *ledger) add(key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.out.Write(append(binary.AppendUvarint(l.out.AvailableBuffer(), uint64(len(key))), key...))
	return err
}

// list is a keyList.
func (l *ledger) list(_ context.Context, yield func(key string) error) error {
	err := l.out.Flush()
	if err == nil {
		_, err = l.file.Seek(0, io.SeekStart)
	}
	for in := bufio.NewReader(l.file); err == nil; {
		var length uint64
		if length, err = binary.ReadUvarint(in); errors.Is(err, io.EOF) {
			return nil
		}
		key := make([]byte, length)
		if err == nil {
			_, err = io.ReadFull(in, key)
		}
		if err == nil {
			err = yield(string(key))
		}
	}
	return err
}
