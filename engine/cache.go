package engine

// item is something decoded that the cache holds: an object, or a part of one.
type item interface {
	// entry comes from embedding cached.
	entry() *cached
	// memoryBytes is the heap that the item holds, children aside. It must take constant time.
	memoryBytes() int
	// save writes the item's changes to its object's records. It must not touch the cache.
	save(r records)
	// evicted tells the item that it has left the cache, so that its parent must forget it.
	evicted()
}

// cached is the cache's bookkeeping for one item. Items form a tree under each object.
type cached struct {
	self                      item // nil outside the cache
	parent, child, prev, next *cached
	bytes                     int
	index                     int32 // in cache.items
	dirtyIndex                int32 // in cache.dirty, if isDirty
	isDirty, used, unmeasured bool
}

func (n *cached) entry() *cached { return n }

// cache accounts for items and picks those to evict, by the CLOCK algorithm.
type cache struct {
	budgetBytes int
	bytes       int
	dirtyBytes  int
	// stuckBytes is the size after a sweep that found too little to evict. It
	// spares the following commands the same futile sweep.
	stuckBytes int

	items      []*cached
	hand       int
	dirty      []*cached
	unmeasured []*cached
	packing    packing
}

// attach adds it to the cache, clean, as a part of parent.
func (c *cache) attach(parent, it item) {
	c.admit(it)
	n, p := it.entry(), parent.entry()
	n.parent, n.next = p, p.child
	if p.child != nil {
		p.child.prev = n
	}
	p.child = n
}

func (c *cache) admit(it item) {
	n := it.entry()
	*n = cached{self: it, index: int32(len(c.items)), used: true}
	c.items = append(c.items, n)
	c.remeasure(n)
	if o, isObject := it.(*object); isObject {
		c.packing.enlist(o)
	}
}

// detach takes it and all its children out of the cache, unsaved. Their stored records are the caller's to delete.
func (c *cache) detach(it item) {
	n := it.entry()
	if n.self == nil {
		return
	}
	for n.child != nil {
		c.detach(n.child.self)
	}
	switch {
	case n.prev != nil:
		n.prev.next = n.next
	case n.parent != nil:
		n.parent.child = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	}
	if o, isObject := it.(*object); isObject {
		c.packing.strike(o)
	}
	c.markClean(n)
	c.bytes -= n.bytes
	last := len(c.items) - 1
	c.items[n.index], c.items[last].index = c.items[last], n.index
	c.items[last], c.items = nil, c.items[:last]
	*n = cached{}
}

// touch notes that it is in use, which defers its eviction.
func (c *cache) touch(it item) { it.entry().used = true }

// resized notes that it has grown or shrunk without needing to be saved.
func (c *cache) resized(it item) { c.remeasure(it.entry()) }

// markDirty notes that it changes in this command, before or after the fact.
func (c *cache) markDirty(it item) {
	n := it.entry()
	if n.self == nil {
		panic("engine: changed an item that is not in the cache")
	}
	n.used = true
	if !n.isDirty {
		n.isDirty, n.dirtyIndex = true, int32(len(c.dirty))
		c.dirty = append(c.dirty, n)
		c.dirtyBytes += n.bytes
	}
	c.remeasure(n)
}

func (c *cache) markClean(n *cached) {
	if !n.isDirty {
		return
	}
	n.isDirty = false
	c.dirtyBytes -= n.bytes
	last := len(c.dirty) - 1
	c.dirty[n.dirtyIndex], c.dirty[last].dirtyIndex = c.dirty[last], n.dirtyIndex
	c.dirty[last], c.dirty = nil, c.dirty[:last]
}

func (c *cache) remeasure(n *cached) {
	if !n.unmeasured {
		n.unmeasured = true
		c.unmeasured = append(c.unmeasured, n)
	}
}

func (c *cache) measure(n *cached) {
	growth := n.self.memoryBytes() - n.bytes
	n.unmeasured, n.bytes = false, n.bytes+growth
	c.bytes += growth
	if n.isDirty {
		c.dirtyBytes += growth
	}
}

// hasRoom reports whether an item can join without pushing others out soon.
func (c *cache) hasRoom() bool { return c.bytes < c.budgetBytes*3/4 }

// isMostlyIdle reports whether there is room even for what may never be used again.
func (c *cache) isMostlyIdle() bool { return c.bytes <= c.budgetBytes*3/8 }

// settle brings the accounts up to date and evicts down to the budget. It runs between commands.
func (c *cache) settle() {
	for i, n := range c.unmeasured {
		c.unmeasured[i] = nil
		if n.self != nil {
			c.measure(n)
		}
	}
	c.unmeasured = c.unmeasured[:0]
	c.pack()
	if c.bytes > c.budgetBytes && c.bytes > c.stuckBytes+c.stuckBytes/8 {
		c.evict()
	}
}

func (c *cache) evict() {
	c.stuckBytes = 0
	for steps := 3 * len(c.items); c.bytes > c.budgetBytes; steps-- {
		if steps == 0 {
			c.stuckBytes = c.bytes
			return
		}
		if c.hand++; c.hand >= len(c.items) {
			c.hand = 0
		}
		n := c.items[c.hand]
		if n.used || n.isDirty || n.child != nil {
			n.used = false
			continue
		}
		it := n.self
		c.detach(it)
		it.evicted()
	}
}

// save writes it to the store now, if it is dirty.
func (k *keyspace) save(it item) {
	n := it.entry()
	if !n.isDirty {
		return
	}
	root := n
	for root.parent != nil {
		root = root.parent
	}
	it.save(k.records(root.self.(*object)))
	k.markClean(n)
	k.remeasure(n)
	k.stuckBytes = 0
}

// saveAll saves it and all its children. Mark them dirty again before further changes.
func (k *keyspace) saveAll(it item) {
	for n := it.entry().child; n != nil; n = n.next {
		k.saveAll(n.self)
	}
	k.save(it)
}

// saveDirty saves the whole cache.
func (k *keyspace) saveDirty() {
	for len(k.dirty) > 0 {
		k.save(k.dirty[len(k.dirty)-1].self)
	}
}
