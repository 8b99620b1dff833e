package stream

import (
	"bytes"
	"slices"
)

const (
	// maxPageBytes is where a table's page splits, counting rowOverheadBytes for each row.
	maxPageBytes     = 8 << 10
	rowOverheadBytes = 48
)

// table is an ordered map of byte strings: a B+tree whose root is stored with
// the table's owner, so that a small table has no pages. A page is freed when it
// is empty, and never merged. The owner sees to it that the root is saved.
type table struct {
	space *space
	root  tablePage
}

type row struct{ key, value []byte }

func (r row) size() int { return len(r.key) + len(r.value) + rowOverheadBytes }

// tablePage is a leaf, or an inner page. There a row's value is a child's
// number, and its key that child's lower bound, which is not used for the first.
type tablePage struct {
	rows []row
	size int
	// recordBytes is the size of what the page was decoded from, which any of its first rows keeps alive.
	recordBytes int
	inner       bool
}

func decodeTablePage(record []byte) (Page, error) {
	d, page := decoder{rest: bytes.Clone(record)}, new(tablePage)
	page.decode(&d)
	d.require(len(page.rows) > 0)
	return page, d.finish()
}

// decode keeps d's bytes.
func (p *tablePage) decode(d *decoder) {
	unread := len(d.rest)
	p.inner, p.rows = d.uint() == 1, make([]row, d.count())
	for i := range p.rows {
		p.rows[i] = row{d.bytes(), d.bytes()}
		p.size += p.rows[i].size()
		d.require(!p.inner || len(p.rows[i].value) == wordBytes)
	}
	d.require(!p.inner || len(p.rows) > 0)
	p.recordBytes = unread - len(d.rest)
}

func (p *tablePage) encode(dst []byte) []byte {
	var inner uint64
	if p.inner {
		inner = 1
	}
	dst = appendUints(dst, inner, uint64(len(p.rows)))
	for _, r := range p.rows {
		dst = appendBytes(appendBytes(dst, r.key), r.value)
	}
	return dst
}

func (p *tablePage) Encode() []byte { return p.encode(make([]byte, 0, p.encodedBytes())) }

// encodedBytes is about the size of p's record.
func (p *tablePage) encodedBytes() int { return p.size - len(p.rows)*(rowOverheadBytes-4) + 4 }

func (p *tablePage) MemoryBytes() int {
	return p.size + p.recordBytes + (cap(p.rows)-len(p.rows))*rowOverheadBytes
}

// search returns the first row whose key is at least key, or in an inner page the child that would hold key.
func (p *tablePage) search(key []byte) (i int, found bool) {
	lo, hi := 0, len(p.rows)
	if p.inner {
		lo = 1
	}
	for lo < hi {
		middle := int(uint(lo+hi) >> 1)
		switch order := bytes.Compare(p.rows[middle].key, key); {
		case order == 0:
			return middle, true
		case order < 0:
			lo = middle + 1
		default:
			hi = middle
		}
	}
	if p.inner {
		lo--
	}
	return lo, false
}

func (p *tablePage) insert(i int, r row) {
	p.rows, p.size = slices.Insert(p.rows, i, r), p.size+r.size()
}

func (p *tablePage) delete(i int) {
	p.size -= p.rows[i].size()
	p.rows = slices.Delete(p.rows, i, i+1)
}

// split takes the upper rows off a page that has outgrown its size by a change to row `changed`.
func (p *tablePage) split(changed int) (upper *tablePage) {
	n := len(p.rows)
	if p.size <= maxPageBytes || n < 2 || p.inner && n < 4 {
		return nil
	}
	at := n / 2
	if changed == n-1 { // keys mostly rise, so little more will come for the lower page
		at = n - max(n/8, 1)
	}
	upper = &tablePage{rows: slices.Clone(p.rows[at:]), inner: p.inner, recordBytes: p.recordBytes}
	for _, r := range upper.rows {
		upper.size += r.size()
	}
	p.rows, p.size = slices.Delete(p.rows, at, n), p.size-upper.size
	return upper
}

func (t *table) encode(dst []byte) []byte { return t.root.encode(dst) }

func (t *table) decode(d *decoder) { t.root.decode(d) }

func (t *table) memoryBytes() int { return t.root.MemoryBytes() }

func (t *table) child(parent *tablePage, i int) (page *tablePage, key Key) {
	key = t.space.key(word(parent.rows[i].value, 0))
	return t.space.stream.store.Load(key, decodeTablePage).(*tablePage), key
}

// adopt stores a new page, and returns the row that points to it.
func (t *table) adopt(page *tablePage) row {
	return row{bytes.Clone(page.rows[0].key), appendWord(nil, t.space.add(page))}
}

// get returns key's value. To change it in place, put it again.
func (t *table) get(key []byte) (value []byte, found bool) {
	for page := &t.root; ; {
		i, found := page.search(key)
		switch {
		case page.inner:
			page, _ = t.child(page, i)
		case found:
			return page.rows[i].value, true
		default:
			return nil, false
		}
	}
}

// put copies key and keeps value.
func (t *table) put(key, value []byte) {
	if upper := t.root.split(t.putIn(&t.root, key, value)); upper != nil {
		lower := t.root
		t.root = tablePage{inner: true}
		t.root.insert(0, t.adopt(&lower))
		t.root.insert(1, t.adopt(upper))
	}
}

// putIn returns the row of page that changed, or -1.
func (t *table) putIn(page *tablePage, key, value []byte) (changed int) {
	i, found := page.search(key)
	switch {
	case page.inner:
		child, childKey := t.child(page, i)
		if changed = t.putIn(child, key, value); changed < 0 {
			return -1
		}
		upper := child.split(changed)
		t.space.stream.store.Changed(childKey, child)
		if upper == nil {
			return -1
		}
		i++
		page.insert(i, t.adopt(upper))
	case found:
		page.size += len(value) - len(page.rows[i].value)
		page.rows[i].value = value
	default:
		page.insert(i, row{bytes.Clone(key), value})
	}
	return i
}

func (t *table) delete(key []byte) {
	t.deleteIn(&t.root, key)
	for t.root.inner && len(t.root.rows) == 1 {
		child, childKey := t.child(&t.root, 0)
		t.root = *child
		t.space.free(childKey.Number)
	}
}

func (t *table) deleteIn(page *tablePage, key []byte) (changed bool) {
	i, found := page.search(key)
	if page.inner {
		child, childKey := t.child(page, i)
		if !t.deleteIn(child, key) {
			return false
		}
		if len(child.rows) > 0 {
			t.space.stream.store.Changed(childKey, child)
			return false
		}
		t.space.free(childKey.Number)
	} else if !found {
		return false
	}
	page.delete(i)
	return true
}

// ascend visits the rows from a key on until visit returns false. The table must not change meanwhile.
func (t *table) ascend(from []byte, visit func(key, value []byte) bool) {
	t.ascendIn(&t.root, from, visit)
}

func (t *table) ascendIn(page *tablePage, from []byte, visit func(key, value []byte) bool) bool {
	for i, _ := page.search(from); i < len(page.rows); i++ {
		if page.inner {
			if child, _ := t.child(page, i); !t.ascendIn(child, from, visit) {
				return false
			}
			from = nil
		} else if !visit(page.rows[i].key, page.rows[i].value) {
			return false
		}
	}
	return true
}

// descend visits the rows from the last one down, until visit returns false.
func (t *table) descend(visit func(key, value []byte) bool) { t.descendIn(&t.root, visit) }

func (t *table) descendIn(page *tablePage, visit func(key, value []byte) bool) bool {
	for i, r := range slices.Backward(page.rows) {
		if page.inner {
			if child, _ := t.child(page, i); !t.descendIn(child, visit) {
				return false
			}
		} else if !visit(r.key, r.value) {
			return false
		}
	}
	return true
}

// ceiling returns the first row whose key is at least from.
func (t *table) ceiling(from []byte) (first row, found bool) {
	t.ascend(from, func(key, value []byte) bool {
		first, found = row{key, value}, true
		return false
	})
	return first, found
}
