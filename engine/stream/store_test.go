package stream

import (
	"bytes"
	"maps"
	"testing"
)

// memoryStore is a Store that can forget what it has decoded.
type memoryStore struct {
	Store   // for what only a schedule needs, which the engine tests
	t       testing.TB
	records map[Key][]byte
	pages   map[Key]Page
	dirty   map[Key]bool
	loads   int
	ranges  int
}

func newStream(t testing.TB) (*Stream, *memoryStore) {
	m := &memoryStore{t: t, records: map[Key][]byte{}, pages: map[Key]Page{}, dirty: map[Key]bool{}}
	return new(New(m, Window{Seconds: 10, Records: 5})), m
}

func (m *memoryStore) Load(key Key, decode func([]byte) (Page, error)) Page {
	if m.pages[key] == nil {
		record, found := m.records[key]
		page, err := decode(record)
		if !found || err != nil {
			m.t.Fatalf("page %v: found %v, %v", key, found, err)
		}
		m.pages[key] = page
		m.loads++
	}
	return m.pages[key]
}

func (m *memoryStore) Changed(key Key, page Page) { m.pages[key], m.dirty[key] = page, true }
func (m *memoryStore) Put(key Key, record []byte) { m.records[key] = record }
func (m *memoryStore) Keep(key Key, page Page)    { m.pages[key] = page }
func (m *memoryStore) HeaderChanged()             {}
func (m *memoryStore) WakeBy(int64)               {}
func (m *memoryStore) RetainBy(int64)             {}

// Hold takes every other page, so that both ways are tested.
func (m *memoryStore) Hold(key Key, page Page, _ int) (held bool) {
	if held = key.Number%2 == 0; held {
		m.Changed(key, page)
	}
	return held
}

func (m *memoryStore) Delete(key Key) {
	delete(m.records, key)
	delete(m.pages, key)
	delete(m.dirty, key)
}

func (m *memoryStore) DeleteRange(from, to Key) {
	m.ranges++
	m.save()
	for key := range m.records {
		if !key.Less(from) && key.Less(to) {
			m.Delete(key)
		}
	}
}

func (m *memoryStore) save() {
	for key := range m.dirty {
		m.records[key] = m.pages[key].Encode()
	}
	clear(m.dirty)
}

// reload returns s as it would be after a restart.
func (m *memoryStore) reload(s *Stream) *Stream {
	m.save()
	clear(m.pages)
	loaded := new(Stream)
	if err := loaded.Decode(m, s.Encode(nil)); err != nil {
		m.t.Fatal(err)
	}
	return loaded
}

func (m *memoryStore) bytes() (n int) {
	m.save()
	for _, record := range m.records {
		n += len(record)
	}
	return n
}

// inAnyCache runs a seeded history with frequent restarts and with none. Both must store the same bytes.
func inAnyCache(t *testing.T, history func(s *Stream, m *memoryStore, restart func(*Stream) *Stream) *Stream) {
	t.Helper()
	steady, steadyStore := newStream(t)
	steady = history(steady, steadyStore, func(s *Stream) *Stream { return s })
	shaken, shakenStore := newStream(t)
	shaken = history(shaken, shakenStore, shakenStore.reload)
	steadyStore.save()
	shakenStore.save()
	if !bytes.Equal(steady.Encode(nil), shaken.Encode(nil)) || !maps.EqualFunc(steadyStore.records, shakenStore.records, bytes.Equal) {
		t.Error("restarts changed what is stored")
	}
}
