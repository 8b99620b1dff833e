package engine

import (
	"encoding/binary"
	"unsafe"

	"braid/engine/stream"
)

// streamValue is a stream's header, and the stream.Store that keeps its pages in the cache.
type streamValue struct {
	stream.Stream
	call   *call
	object *object
	cache  *streamCache // nil until needed: most of a million streams are small
}

// streamCache is what a stream has in memory besides its header. None of it is replicated.
type streamCache struct {
	pages map[stream.Key]*streamPage
	// recent is the last page used, which saves looking it up again.
	recent *streamPage
	// chunks lists what was loaded from stream.ChunkSpace into a busy cache, oldest first.
	chunks     []loadedChunk
	chunkBytes int
	unsaved    bool // some page may be dirty
	polls      polls
	// heldIn is the last period in which the stream has asked to hold chunks.
	heldIn uint64
}

type loadedChunk struct {
	key   stream.Key
	bytes int
}

// maxLoadedChunkBytes keeps a replay from filling the cache, and one command
// with scattered IDs from filling memory.
const maxLoadedChunkBytes = 2 << 20

var streamType = objectType{name: "stream", wake: wakeStream, decode: func(d decoder) value {
	s := new(streamValue)
	must(s.Decode(s, d))
	return s
}}

func (*streamValue) kind() kind                 { return kindStream }
func (s *streamValue) encode(dst []byte) []byte { return s.Encode(dst) }
func (s *streamValue) hasRecords() bool         { return s.HasPages() }
func (s *streamValue) recordBytes() int64       { return int64(s.PageBytes()) }

func (s *streamValue) memoryBytes() int {
	n := int(unsafe.Sizeof(*s)) + s.MemoryBytes()
	if s.cache != nil {
		const emptyMapBytes = 256
		n += int(unsafe.Sizeof(*s.cache)) + emptyMapBytes + cap(s.cache.chunks)*int(unsafe.Sizeof(loadedChunk{})) + s.cache.polls.memoryBytes()
	}
	return n
}

// lookupStream returns the stream named key, or nil.
func (c *call) lookupStream(key []byte) (*streamValue, error) {
	o, s, err := lookupAs[*streamValue](c, key)
	if o != nil && s.object == nil {
		s.call, s.object = c, o
	}
	return s, err
}

// existingStream is lookupStream for a command that needs one.
func (c *call) existingStream(key []byte) (*streamValue, error) {
	s, err := c.lookupStream(key)
	if s == nil && err == nil {
		err = errNoSuchKey
	}
	return s, err
}

func (c *call) createStream(key []byte) *streamValue {
	s := &streamValue{call: c}
	s.Stream = stream.New(s, stream.Window{Seconds: int32(c.settings.streamIdmpDurationSeconds), Records: int32(c.settings.streamIdmpMaxSize)})
	s.object = c.create(key, s)
	return s
}

// streamPage is a page in the cache.
type streamPage struct {
	cached
	stream.Page
	owner  *streamCache
	key    stream.Key
	stored bool // the store may have a record of it
}

func streamPageKey(key stream.Key) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), key.Space), key.Number)
}

func (p *streamPage) memoryBytes() int {
	const indexBytes = 128 // the page's own struct, and its share of the maps
	return int(unsafe.Sizeof(*p)) + indexBytes + p.MemoryBytes()
}

func (p *streamPage) save(r records) {
	r.put(streamPageKey(p.key), p.Encode())
	p.stored = true
}

func (p *streamPage) evicted() {
	cache := p.owner
	if delete(cache.pages, p.key); len(cache.pages) == 0 {
		cache.pages = nil // a map never shrinks
	}
	if cache.recent == p {
		cache.recent = nil
	}
}

func (s *streamValue) ensureCache() *streamCache {
	if s.cache == nil {
		s.cache = new(streamCache)
		s.call.resized(s.object)
	}
	return s.cache
}

func (s *streamValue) cachedPage(key stream.Key) *streamPage {
	cache := s.cache
	if cache == nil {
		return nil
	}
	if cache.recent == nil || cache.recent.key != key {
		cache.recent = cache.pages[key]
	}
	return cache.recent
}

func (s *streamValue) admitPage(key stream.Key, page stream.Page) *streamPage {
	cache := s.ensureCache()
	// While the cache is mostly idle, chunks stay for the next reader.
	if key.Space == stream.ChunkSpace && !s.call.isMostlyIdle() {
		s.shedChunks()
		cache.chunks = append(cache.chunks, loadedChunk{key, page.MemoryBytes()})
		cache.chunkBytes += page.MemoryBytes()
	}
	return s.attachPage(key, page)
}

func (s *streamValue) attachPage(key stream.Key, page stream.Page) *streamPage {
	cache := s.ensureCache()
	if cache.pages == nil {
		cache.pages = map[stream.Key]*streamPage{}
	}
	// A page that was shed can come back through Changed, so only a table's is known to be new.
	p := &streamPage{Page: page, owner: cache, key: key, stored: key.Space == stream.ChunkSpace}
	cache.pages[key], cache.recent = p, p
	s.call.attach(s.object, p)
	s.call.measure(&p.cached) // at once, since one command can load many
	return p
}

func (s *streamValue) shedChunks() {
	for cache := s.cache; cache.chunkBytes > maxLoadedChunkBytes && len(cache.chunks) > 1; {
		oldest := cache.chunks[0]
		cache.chunks, cache.chunkBytes = cache.chunks[1:], cache.chunkBytes-oldest.bytes
		if p := cache.pages[oldest.key]; p != nil {
			s.call.save(p)
			s.forget(p)
		}
	}
}

func (s *streamValue) forget(p *streamPage) {
	if p != nil {
		s.call.detach(p)
		p.evicted()
	}
}

// readStreamPage decodes a page that must exist.
func readStreamPage(r recordReader, key stream.Key, decode func([]byte) (stream.Page, error)) (page stream.Page) {
	err := stream.ErrMalformed
	r.viewLong(streamPageKey(key), func(record []byte) { page, err = decode(record) })
	must(err)
	return page
}

func (s *streamValue) records() records { return s.call.records(s.object) }

// Load implements stream.Store.
func (s *streamValue) Load(key stream.Key, decode func([]byte) (stream.Page, error)) stream.Page {
	p := s.cachedPage(key)
	if p == nil {
		p = s.admitPage(key, readStreamPage(s.records().recordReader, key, decode))
		p.stored = true
	}
	s.call.touch(p)
	return p.Page
}

// Changed implements stream.Store.
func (s *streamValue) Changed(key stream.Key, page stream.Page) {
	p := s.cachedPage(key)
	if p == nil {
		p = s.admitPage(key, page)
	}
	p.Page, s.cache.unsaved = page, true
	s.call.markDirty(p)
}

// Put implements stream.Store.
func (s *streamValue) Put(key stream.Key, record []byte) {
	s.records().putNewLong(streamPageKey(key), record)
}

// Keep implements stream.Store.
func (s *streamValue) Keep(key stream.Key, page stream.Page) {
	if s.call.hasRoom() {
		s.attachPage(key, page).stored = true
	}
}

// Delete implements stream.Store.
func (s *streamValue) Delete(key stream.Key) {
	p := s.cachedPage(key)
	if key.MayBeLong() {
		s.records().deleteLong(streamPageKey(key))
	} else if p == nil || p.stored {
		s.records().delete(streamPageKey(key))
	}
	s.forget(p)
}

// DeleteRange implements stream.Store.
func (s *streamValue) DeleteRange(from, to stream.Key) {
	s.records().deleteRange(streamPageKey(from), streamPageKey(to))
	if s.cache == nil {
		return
	}
	if from.Space == to.Space && to.Number-from.Number < uint64(len(s.cache.pages)) {
		for key := from; key != to; key.Number++ {
			s.forget(s.cache.pages[key])
		}
		return
	}
	for key, p := range s.cache.pages {
		if !key.Less(from) && key.Less(to) {
			s.forget(p)
		}
	}
}

// HeaderChanged implements stream.Store. WATCH does not notice.
func (s *streamValue) HeaderChanged() { s.call.markDirty(s.object) }
