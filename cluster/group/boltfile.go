package group

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"braid/cluster/record"
)

const boltLockTimeout = 100 * time.Millisecond

// boltFile is a raft-boltdb store that reports damage instead of crashing on it,
// and takes no write after one has failed.
type boltFile struct {
	path string

	mu      sync.Mutex
	store   *raftboltdb.BoltStore
	failure error
}

func openBolt(path string) (*boltFile, error) {
	if err := checkBolt(path); err != nil {
		return nil, err
	}
	return createBolt(path)
}

func createBolt(path string) (*boltFile, error) {
	f := &boltFile{path: path}
	err := f.write(func(*raftboltdb.BoltStore) (err error) {
		f.store, err = raftboltdb.New(raftboltdb.Options{
			Path:        path,
			BoltOptions: &bbolt.Options{Timeout: boltLockTimeout, PageSize: boltPageBytes},
		})
		return err
	})
	switch {
	case errors.Is(err, bbolt.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another process", path)
	case errors.Is(err, bbolt.ErrIncompatibleValue):
		return nil, damaged(path, bbolt.ErrIncompatibleValue)
	case err != nil:
		return nil, err
	}
	return f, nil
}

// contain turns a panic, or a fault in mapped memory, into damage to path.
func contain(path string, action func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, fmt.Errorf("%v", cause))
		}
	}()
	return action()
}

func (f *boltFile) write(change func(*raftboltdb.BoltStore) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		f.failure = contain(f.path, func() error { return writeError(f.path, change(f.store)) })
	}
	return f.failure
}

func (f *boltFile) read(look func(*raftboltdb.BoltStore) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil {
		return f.failure
	}
	return contain(f.path, func() error { return look(f.store) })
}

func (f *boltFile) check() error {
	return f.read(func(*raftboltdb.BoltStore) error { return checkBolt(f.path) })
}

func (f *boltFile) size() int64 {
	info, err := os.Stat(f.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (f *boltFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(f.failure, ErrDamaged) {
		return nil // the panic may have left bbolt locked
	}
	f.failure = ErrStopped
	return f.store.Close()
}

// putValue stores value with a version and a checksum, which bbolt does not give it.
func putValue[T any](store *raftboltdb.BoltStore, key string, value T) error {
	data, err := record.Encode(value)
	if err != nil {
		return err
	}
	return store.Set([]byte(key), data)
}

func getValue[T any](store *raftboltdb.BoltStore, path, key string) (value T, err error) {
	data, err := store.Get([]byte(key))
	if err == nil {
		value, err = record.Decode[T](data)
	}
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound) || errors.Is(err, record.ErrDamaged):
		return value, damaged(path, fmt.Errorf("%s: %w", key, err))
	case err != nil:
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
