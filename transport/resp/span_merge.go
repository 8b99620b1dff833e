package resp

import (
	"bytes"
	"slices"

	"braid/engine/reply"
	"braid/engine/stream"
)

// markers tells which streams of a group read get a marker before them: a read of the stream's
// history after the largest ID, which answers with no entries and is left out of the merged reply.
//
// Like any history ID it turns CLAIM off for the streams that follow, which a history ID on another
// shard cannot do. It also keeps a stream's history from being taken for the answer to an earlier ">".
func (read streamRead) markers() []bool {
	marked := make([]bool, len(read.keys))
	isHistory := func(id []byte) bool { return !stream.IsSymbol(id, '>') }
	firstHistory := slices.IndexFunc(read.ids, isHistory)
	if !read.ofGroup() || firstHistory < 0 {
		return marked
	}
	claimIsOff, askedForNew := make([]bool, len(read.shards)), map[string]bool{}
	for i, key := range read.keys {
		part := read.partOf[i]
		if isHistory(read.ids[i]) {
			marked[i] = askedForNew[string(key)]
		} else {
			marked[i], askedForNew[string(key)] = i > firstHistory && !claimIsOff[part], true
		}
		claimIsOff[part] = i >= firstHistory
	}
	return marked
}

// argsOf returns the command for one part.
func (read streamRead) argsOf(part int) [][]byte {
	var keys, ids [][]byte
	for i, marked := range read.markers() {
		if read.partOf[i] != part {
			continue
		}
		if marked {
			keys, ids = append(keys, read.keys[i]), append(ids, stream.MaxID.Append(nil))
		}
		keys, ids = append(keys, read.keys[i]), append(ids, read.ids[i])
	}
	return slices.Concat(read.options, keys, ids)
}

// streamList is a part's reply, read as far as the first ID of its next stream.
type streamList struct {
	*replyReader
	proto reply.Proto
	left  int // streams, with the next one

	key            []byte
	entries, entry header
	firstID        []byte
}

func (l *streamList) advance() {
	if l.left--; l.left == 0 {
		return
	}
	if l.proto == reply.RESP2 {
		l.header() // of the pair
	}
	if l.key, l.entries = l.bulk(), l.header(); l.entries.n > 0 {
		l.entry, l.firstID = l.header(), l.bulk()
	}
}

// answers reports whether the next stream answers a mention of its key with id, rather than a later one.
func (l *streamList) answers(id []byte, ofGroup bool) bool {
	switch {
	case ofGroup:
		return l.entries.n > 0 || !stream.IsSymbol(id, '>')
	case stream.IsSymbol(id, '$'):
		return false
	case stream.IsSymbol(id, '+'):
		return true
	}
	after, _ := stream.ParseID(id)
	first, _ := stream.ParseID(l.firstID)
	return after.Less(first)
}

func (c *conn) copyStream(l *streamList) error {
	l.note(c.writeWith(func(w *reply.Writer) {
		if c.proto == reply.RESP2 {
			w.Array(2)
		}
		w.Bulk(l.key)
		if w.Array(l.entries.n); l.entries.n > 0 {
			w.Array(l.entry.n)
			w.Bulk(l.firstID)
		}
	}))
	if l.entries.n > 0 {
		l.note(l.copyValues(l.entry.n-1+l.entries.n-1, c.emit))
	}
	l.advance()
	return l.err
}

// mergeStreams lists the streams that have something in the order of the command's keys.
func (c *conn) mergeStreams(read streamRead, runs []*run) error {
	lists, total := make([]streamList, len(runs)), 0
	for part, r := range runs {
		if list := &lists[part]; hasEntries(r) {
			list.replyReader, list.proto = readReply(r), c.proto
			defer list.close()
			streams := list.header().n
			list.left, total = streams+1, total+streams
			list.advance()
		}
	}
	marked := read.markers()
	for i, part := range read.partOf {
		if marked[i] && lists[part].left > 0 {
			total--
		}
	}
	err := c.writeWith(func(w *reply.Writer) {
		if c.proto == reply.RESP2 {
			w.Array(total)
		} else {
			w.Map(total)
		}
	})
	lastMention := make(map[string]int, len(read.keys))
	for i, key := range read.keys {
		lastMention[string(key)] = i
	}
	for i := 0; i < len(read.keys) && err == nil; i++ {
		list, key := &lists[read.partOf[i]], read.keys[i]
		if marked[i] && list.left > 0 {
			list.advance()
		}
		if list.left > 0 && bytes.Equal(list.key, key) && (i == lastMention[string(key)] || list.answers(read.ids[i], read.ofGroup())) {
			err = c.copyStream(list)
		}
	}
	// A part that waited can also answer a "$" that is not its stream's last mention.
	for part := range lists {
		for lists[part].left > 0 && err == nil {
			err = c.copyStream(&lists[part])
		}
	}
	return err
}
