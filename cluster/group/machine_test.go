package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster/record"
)

type machineState struct {
	Applied  uint64
	Checksum uint32
	Serials  []uint64
}

func (s machineState) digest() string { return fmt.Sprint(s.Applied, s.Checksum, len(s.Serials)) }

// machine remembers which commands it has applied, and is durable only as far as it is synced.
type machine struct {
	disk  vfs.FS
	path  string
	gate  gate         // holds Apply
	delay atomic.Int64 // of each Apply

	padding              atomic.Int64 // bytes in a checkpoint's second file
	rotten               atomic.Bool
	applies, checkpoints atomic.Int64

	mu    sync.Mutex
	state machineState
}

func openMachine(t testing.TB, disk vfs.FS, dir string) *machine {
	m := &machine{disk: disk, path: disk.PathJoin(dir, "state")}
	var err error
	if m.state, err = record.Load[machineState](disk, m.path); !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return m
}

func (m *machine) read() machineState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *machine) Apply(index, _ uint64, data []byte) error {
	m.gate.pass()
	time.Sleep(time.Duration(m.delay.Load()))
	m.applies.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if index <= m.state.Applied {
		return fmt.Errorf("entry %d is applied after %d", index, m.state.Applied)
	}
	m.state = machineState{index, crc32.Update(m.state.Checksum, castagnoli, data), append(m.state.Serials, order.Uint64(data))}
	return nil
}

func (m *machine) AppliedIndex() uint64 { return m.read().Applied }

func (m *machine) Sync() error { return record.Save(m.disk, m.path, m.read()) }

func padding(size int64) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

func (m *machine) Checkpoint(dir string) error {
	m.checkpoints.Add(1)
	if err := cmp.Or(record.MakeDir(m.disk, dir), record.Save(m.disk, m.disk.PathJoin(dir, "state"), m.read())); err != nil {
		return err
	}
	file, err := m.disk.Create(m.disk.PathJoin(dir, "padding"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(padding(m.padding.Load()))
	return cmp.Or(err, file.Close())
}

func (m *machine) VerifyCheckpoint(_ context.Context, dir string) error {
	if m.rotten.Load() {
		return errors.New("rotten")
	}
	_, err := record.Load[machineState](m.disk, m.disk.PathJoin(dir, "state"))
	return err
}

func (m *machine) Restore(dir string) error {
	state, err := record.Load[machineState](m.disk, m.disk.PathJoin(dir, "state"))
	if err != nil {
		return err
	}
	data, err := readFile(m.disk, m.disk.PathJoin(dir, "padding"))
	if err != nil {
		return err
	}
	if !slices.Equal(data, padding(int64(len(data)))) {
		return errors.New("the padding is corrupt")
	}
	m.mu.Lock()
	m.state = state
	m.mu.Unlock()
	return m.Sync()
}

func readFile(disk vfs.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, cmp.Or(err, file.Close())
}
