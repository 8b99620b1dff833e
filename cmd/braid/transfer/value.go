package transfer

import (
	"strconv"

	"braid/engine/stream"
)

// value is a reply in RESP2 or RESP3. Asked for what it does not have, it gives a zero.
type value struct{ reply any }

func (v value) exists() bool { return v.reply != nil }

func (v value) text() string {
	text, _ := v.reply.(string)
	return text
}

func (v value) bytes() []byte { return []byte(v.text()) }

func (v value) int() int64 {
	n, isInt := v.reply.(int64)
	if !isInt {
		n, _ = strconv.ParseInt(v.text(), 10, 64)
	}
	return n
}

func (v value) intOr(absent int64) int64 {
	if !v.exists() {
		return absent
	}
	return v.int()
}

func (v value) id() stream.ID {
	id, _ := stream.ParseID(v.bytes())
	return id
}

func (v value) len() int {
	items, _ := v.reply.([]any)
	return len(items)
}

func (v value) at(i int) value {
	if items, _ := v.reply.([]any); 0 <= i && i < len(items) {
		return value{items[i]}
	}
	return value{}
}

// items is an iter.Seq over an array.
func (v value) items(yield func(value) bool) {
	for i := 0; i < v.len() && yield(v.at(i)); {
		i++
	}
}

// field looks a name up in a map, or in the array that stands for one.
func (v value) field(name string) value {
	if fields, isMap := v.reply.(map[any]any); isMap {
		return value{fields[name]}
	}
	for i := 0; i < v.len(); i += 2 {
		if v.at(i).text() == name {
			return v.at(i + 1)
		}
	}
	return value{}
}

// size is about the memory that v takes.
func (v value) size() int {
	const overheadBytes = 32
	size := overheadBytes + len(v.text())
	for item := range v.items {
		size += item.size()
	}
	return size
}
