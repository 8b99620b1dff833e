package cluster

import (
	"sync/atomic"

	"braid/cluster/record"
)

// metaState is the metadata group's state. Each log entry is a whole layout.
type metaState struct {
	Applied uint64
	Layout  *layout // nil until the first change
}

// metaMachine saves each change at once, since changes are rare.
type metaMachine struct {
	dir      directory
	state    atomic.Pointer[metaState]
	onLayout func(*layout)
}

const metaFile = "layout"

func saveMetaState(dir directory, state metaState) error {
	if err := record.MakeDir(dir.fs, dir.root); err != nil {
		return err
	}
	return record.Save(dir.fs, dir.path(metaFile), state)
}

func openMetaMachine(dir directory, onLayout func(*layout)) (*metaMachine, error) {
	state, err := record.Load[metaState](dir.fs, dir.path(metaFile))
	if err != nil {
		return nil, err
	}
	m := &metaMachine{dir: dir, onLayout: onLayout}
	m.publish(state)
	return m, nil
}

func (m *metaMachine) publish(state metaState) {
	m.state.Store(&state)
	m.onLayout(state.Layout)
}

func (m *metaMachine) save(state metaState) error {
	err := saveMetaState(m.dir, state)
	if err == nil {
		m.publish(state)
	}
	return err
}

// Apply lets the first of two changes to one revision win.
func (m *metaMachine) Apply(index, _ uint64, data []byte) error {
	proposed, err := record.Decode[layout](data)
	if err != nil {
		return err
	}
	next := metaState{index, m.state.Load().Layout}
	if next.Layout == nil || proposed.Revision > next.Layout.Revision {
		next.Layout = &proposed
	}
	return m.save(next)
}

func (m *metaMachine) AppliedIndex() uint64 { return m.state.Load().Applied }

func (m *metaMachine) Sync() error { return nil }

func (m *metaMachine) Checkpoint(dir string) error {
	return saveMetaState(directory{m.dir.fs, dir}, *m.state.Load())
}

func (m *metaMachine) Restore(dir string) error {
	state, err := record.Load[metaState](m.dir.fs, m.dir.fs.PathJoin(dir, metaFile))
	if err != nil {
		return err
	}
	return m.save(state)
}
