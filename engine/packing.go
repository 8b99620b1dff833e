package engine

import (
	"bytes"
	"unsafe"
)

// minUnpacked is how many streams stay unpacked however full the cache is. A
// busy stream is packed about once in so many uses of others.
const minUnpacked = 1 << 10

// packedValue stands in for a value that is not in use. A stream's header takes
// several times more memory than its encoding, and decoding that costs a tenth
// of a look-up in Pebble. Handlers never meet one: find unpacks it.
type packedValue struct {
	encoded []byte
	of      kind
}

func (p *packedValue) kind() kind               { return p.of }
func (p *packedValue) memoryBytes() int         { return int(unsafe.Sizeof(*p)) + cap(p.encoded) }
func (p *packedValue) encode(dst []byte) []byte { return append(dst, p.encoded...) }
func (p *packedValue) hasRecords() bool         { return p.unpacked().hasRecords() }
func (p *packedValue) recordBytes() int64       { return p.unpacked().recordBytes() }
func (p *packedValue) unpacked() value          { return types[p.of].decode(p.encoded) }

// packing lists the cached objects that packing would shrink.
type packing struct {
	unpacked []*object
	hand     int
	scratch  []byte
}

func (p *packing) enlist(o *object) {
	if o.value.kind() == kindStream {
		p.unpacked = append(p.unpacked, o)
		o.unpackedNumber = int32(len(p.unpacked))
	}
}

func (p *packing) strike(o *object) {
	if o.unpackedNumber == 0 {
		return
	}
	last := len(p.unpacked) - 1
	p.unpacked[o.unpackedNumber-1], p.unpacked[last].unpackedNumber = p.unpacked[last], o.unpackedNumber
	p.unpacked[last], p.unpacked, o.unpackedNumber = nil, p.unpacked[:last], 0
}

func (c *cache) unpack(o *object) {
	if p, isPacked := o.value.(*packedValue); isPacked {
		o.value = p.unpacked()
		c.packing.enlist(o)
		c.resized(o)
	}
}

// pack packs objects, dirty or not, while over half of the budget is in use.
func (c *cache) pack() {
	p := &c.packing
	// A few at a time: the cache may be full of something else.
	for steps := 4; steps > 0 && c.bytes > c.budgetBytes/2 && len(p.unpacked) > min(minUnpacked, c.budgetBytes>>12); steps-- {
		if p.hand++; p.hand >= len(p.unpacked) {
			p.hand = 0
		}
		// Children point into the value.
		if o := p.unpacked[p.hand]; o.child == nil {
			p.strike(o)
			p.scratch = o.value.encode(emptied(p.scratch, 32<<10))
			o.value = &packedValue{bytes.Clone(p.scratch), o.value.kind()}
			c.measure(&o.cached)
		}
	}
}
