package group

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// sealKey holds an index that the log is known to reach, so that a lost tail shows.
const sealKey = "seal"

// smallLog is a log that is written to bbolt and read from memory.
type smallLog struct {
	*raft.InmemStore
	file *boltFile
}

func openSmallLog(file *boltFile, create bool) (*smallLog, error) {
	if create {
		if err := file.write(func(store *raftboltdb.BoltStore) error { return putValue(store, sealKey, uint64(0)) }); err != nil {
			return nil, err
		}
	}
	l := &smallLog{InmemStore: raft.NewInmemStore(), file: file}
	return l, l.scan(l.InmemStore.StoreLog)
}

func entryChecksum(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, entry.Data))
}

func (l *smallLog) scan(visit func(*raft.Log) error) error {
	return l.file.read(func(store *raftboltdb.BoltStore) error {
		seal, err := getValue[uint64](store, l.file.path, sealKey)
		if err != nil {
			return err
		}
		first, last, err := bounds(store)
		if err != nil {
			return err
		}
		if last < seal || first > last || first == 0 && last != 0 {
			return damaged(l.file.path, fmt.Errorf("the log runs from %d to %d, and once reached %d", first, last, seal))
		}
		for index := max(first, 1); index <= last; index++ {
			var entry raft.Log
			if store.GetLog(index, &entry) != nil || entry.Index != index || !bytes.Equal(entry.Extensions, entryChecksum(&entry)) {
				return damaged(l.file.path, fmt.Errorf("entry %d is missing or corrupt", index))
			}
			entry.Extensions = nil
			if err := visit(&entry); err != nil {
				return err
			}
		}
		return nil
	})
}

func bounds(store raft.LogStore) (first, last uint64, err error) {
	first, firstErr := store.FirstIndex()
	last, err = store.LastIndex()
	return first, last, errors.Join(firstErr, err)
}

func (l *smallLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *smallLog) StoreLogs(entries []*raft.Log) error {
	stored := make([]*raft.Log, len(entries))
	for i, e := range entries {
		stored[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: entryChecksum(e)}
	}
	return l.file.write(func(store *raftboltdb.BoltStore) error {
		if err := store.StoreLogs(stored); err != nil {
			return err
		}
		if err := putValue(store, sealKey, entries[len(entries)-1].Index); err != nil {
			return err
		}
		return l.InmemStore.StoreLogs(entries)
	})
}

func (l *smallLog) DeleteRange(low, high uint64) error {
	return l.file.write(func(store *raftboltdb.BoltStore) error {
		if first, last, _ := bounds(l.InmemStore); high >= last {
			var seal uint64
			if low > first {
				seal = min(low-1, last)
			}
			if err := putValue(store, sealKey, seal); err != nil {
				return err
			}
		}
		if err := store.DeleteRange(low, high); err != nil {
			return err
		}
		return l.InmemStore.DeleteRange(low, high)
	})
}

func (l *smallLog) BytesAfter(index uint64) (total int64) {
	first, last, _ := bounds(l.InmemStore)
	var entry raft.Log
	for i := max(first, index+1); i <= last; i++ {
		if l.GetLog(i, &entry) == nil {
			total += int64(len(entry.Data)) + entryWeightBytes
		}
	}
	return total
}

func (l *smallLog) Scrub(context.Context) error {
	return l.scan(func(*raft.Log) error { return nil })
}

func (l *smallLog) DiskBytes() int64     { return l.file.size() }
func (l *smallLog) ActivePath() string   { return l.file.path }
func (l *smallLog) ReleaseSpares() error { return nil }
func (l *smallLog) Uncache(uint64)       {}
func (l *smallLog) Close() error         { return nil }
