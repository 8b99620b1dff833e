package stream

// Key places a page among those of its stream. Keys sort by space, then number.
type Key struct{ Space, Number uint64 }

// Less reports whether k sorts before other.
func (k Key) Less(other Key) bool {
	return k.Space < other.Space || k.Space == other.Space && k.Number < other.Number
}

// A space holds the pages of one part of a stream, which can then be deleted as a range.
const (
	// ChunkSpace holds the sealed chunks and their index.
	ChunkSpace = iota
	nodeSpace
	directorySpace
	firstFreeSpace // for groups and idempotence records; never reused

	// scheduleSpaces plus a time holds the scheduled entries that are due then.
	scheduleSpaces = 1 << 62
)

// MayBeLong reports whether k's record may be of any size.
func (k Key) MayBeLong() bool { return k.Space == ChunkSpace || k.Space >= scheduleSpaces }

// Record is a copy of what Put has stored.
type Record struct {
	Key   Key
	Bytes []byte
}

// Page is a decoded record.
type Page interface {
	// Encode returns the record, whose bytes never change again.
	Encode() []byte
	// MemoryBytes is the heap that the page holds. It takes constant time.
	MemoryBytes() int
}

// Store keeps one stream's pages. It reports a failure by panicking.
type Store interface {
	// Load returns a page that exists. decode copies what it keeps.
	Load(key Key, decode func(record []byte) (Page, error)) Page
	// Changed has page saved under key, which may be new.
	Changed(key Key, page Page)
	// Put stores a record under a key that has never had one. Its bytes never change again.
	Put(key Key, record []byte)
	// Keep offers the cache the page of a record that was just Put, since it will soon be loaded.
	Keep(key Key, page Page)
	// Hold is Changed for a new page that is likely to be deleted after lifeBytes more have been added to
	// its stream. It does nothing, and reports so, unless the cache has room for that much.
	Hold(key Key, page Page, lifeBytes int) (held bool)
	// Records reads the first few of those that were Put in [from, to), where there is one: at most count.
	Records(from, to Key, count int) []Record
	// RecordBytes is the size of what was Put under key, or 0.
	RecordBytes(key Key) int
	Delete(key Key)
	// DeleteRange removes the pages in [from, to), in a time that does not depend on how many are on disk.
	DeleteRange(from, to Key)
	// HeaderChanged has the stream's header saved.
	HeaderChanged()
	// WakeBy asks for the work of the schedule and the groups' policies at a time, which may be past or NeverMs.
	WakeBy(dueMs int64)
	// RetainBy is WakeBy for Retain, which can wait a little.
	RetainBy(dueMs int64)
}

// space hands out the pages of some tables.
type space struct {
	stream *Stream
	id     uint64
	last   uint64 // the last number given; 0 is the owner's own page
	pages  int
}

func (p *space) key(number uint64) Key { return Key{p.id, number} }

func (p *space) add(page Page) (number uint64) {
	p.last++
	p.stream.store.Changed(p.key(p.last), page)
	p.count(+1)
	return p.last
}

func (p *space) free(number uint64) {
	p.stream.store.Delete(p.key(number))
	p.count(-1)
}

func (p *space) drop() {
	p.stream.store.DeleteRange(p.key(0), Key{Space: p.id + 1})
	p.count(-p.pages)
}

func (p *space) count(delta int) {
	p.pages += delta
	p.stream.extras.tablePages += delta
	p.stream.store.HeaderChanged()
}

func (p *space) encode(dst []byte) []byte { return appendUints(dst, p.id, p.last, uint64(p.pages)) }

func (p *space) decode(d *decoder) { p.id, p.last, p.pages = d.uint(), d.uint(), d.int() }
