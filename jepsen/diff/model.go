package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

type entryID struct{ ms, seq uint64 }

func (id entryID) String() string { return fmt.Sprintf("%d-%d", id.ms, id.seq) }

// stream is a guess at what a key holds. A wrong guess only makes a command fail on both servers.
type stream struct {
	ids   []entryID // all that were added
	first int       // ids before it were trimmed
	top   entryID
	// delivered is how many ids each group has been given.
	delivered map[string]int
}

func (g *generator) stream(key string) *stream {
	if g.streams[key] == nil {
		g.streams[key] = &stream{delivered: map[string]int{}}
		if g.chance(45) {
			g.streams[key].top.ms = futureMs
		}
	}
	return g.streams[key]
}

func (s *stream) clone() *stream {
	return &stream{ids: slices.Clone(s.ids), first: s.first, top: s.top, delivered: maps.Clone(s.delivered)}
}

func (s *stream) length() int { return len(s.ids) - s.first }

func (s *stream) push(id entryID) {
	s.top = id
	s.ids = append(s.ids, id)
}

// id is the entry at an index, or an ID beyond the nearer end.
func (s *stream) id(i int) entryID {
	switch {
	case i < 0:
		return entryID{}
	case i >= len(s.ids):
		return entryID{s.top.ms + uint64(i-len(s.ids)+1), 0}
	default:
		return s.ids[i]
	}
}

// nextID returns an explicit ID for a new entry, in any of its forms.
func (g *generator) nextID(s *stream) string {
	id := entryID{s.top.ms + uint64(pick(g, 0, 0, 1, 1, 1, 2, 1000)), 0}
	if id.ms == s.top.ms {
		id.seq = s.top.seq + 1
	}
	if g.chance(15) && id.ms != s.top.ms {
		s.push(id)
		return strconv.FormatUint(id.ms, 10) + "-*"
	}
	id.seq += uint64(pick(g, 0, 0, 0, 0, 0, 1, 300))
	s.push(id)
	return g.spell(id)
}

func (g *generator) spell(id entryID) string {
	switch {
	case id.seq == 0 && g.chance(30):
		return strconv.FormatUint(id.ms, 10)
	case g.chance(2):
		return fmt.Sprintf(pick(g, "0%d-00%d", "+%d-%d", " %d-%d"), id.ms, id.seq)
	default:
		return id.String()
	}
}

// index picks an entry, favouring both ends and the edges of nodes.
func (g *generator) index(s *stream) int {
	switch g.IntN(8) {
	case 0:
		return s.first - 2 + g.IntN(5)
	case 1, 2:
		return len(s.ids) - g.IntN(4)
	case 3:
		return min(len(s.ids)-1, 100*g.IntN(len(s.ids)/100+2)-1+g.IntN(3))
	default:
		return s.first + g.IntN(s.length()+1)
	}
}

// pendingIndex picks an entry that the group has probably been given.
func (g *generator) pendingIndex(s *stream, group string) int {
	delivered := s.delivered[group]
	switch g.IntN(5) {
	case 0:
		return g.index(s)
	case 1, 2:
		return max(0, delivered-1-g.IntN(5))
	default:
		return g.IntN(delivered + 1)
	}
}

func (g *generator) someID(s *stream) string {
	id := s.id(g.index(s))
	if g.chance(5) {
		id.seq++
	}
	return g.spell(id)
}

// bound is one end of a range.
func (g *generator) bound(s *stream, open string) string {
	switch g.IntN(10) {
	case 0, 1, 2, 3, 4:
		return open
	case 5:
		return "(" + g.someID(s)
	case 6:
		return pick(g, "", "(") + strconv.FormatUint(s.id(g.index(s)).ms, 10)
	default:
		return g.someID(s)
	}
}

// ids is a few scattered entries or a run of neighbours.
func (g *generator) ids(s *stream, index func() int) []string {
	var ids []string
	if g.chance(15) {
		start, count := index(), 2+g.IntN(6)
		if g.deep && g.chance(15) {
			count = 20 + g.IntN(120)
		}
		for i := range count {
			ids = append(ids, s.id(start+i).String())
		}
		return ids
	}
	for range g.few() {
		ids = append(ids, g.spell(s.id(index())))
	}
	return ids
}

// tendStream starts a stream afresh, since a wrong type or a huge ID would otherwise fail everything after it.
func (g *generator) tendStream(key string) {
	if g.chance(40) && (!g.deep || key != g.keySets[0].streams[0]) {
		g.addUnit("DEL", key)
		delete(g.streams, key)
	}
	for _, group := range groupNames[:pick(g, 1, 2, 2, 3)] {
		g.addUnit("XGROUP", "CREATE", key, group, "0", "MKSTREAM")
	}
	g.fill(key, g.IntN(8), 0)
}

// deepen adds several nodes of entries, and makes hundreds of them pending.
func (g *generator) deepen(key string) {
	s := g.stream(key)
	g.addUnit("XGROUP", "CREATE", key, groupNames[0], "0", "MKSTREAM")
	g.fill(key, 120+g.IntN(330), pick(g, 0, 0, 150, 600))
	for range g.few() + 1 {
		group, count := g.group(), 30+g.IntN(200)
		g.addUnit("XREADGROUP", "GROUP", group, g.consumer(), "COUNT", strconv.Itoa(count), "STREAMS", key, ">")
		s.delivered[group] = min(len(s.ids), s.delivered[group]+count)
	}
}

func (g *generator) fill(key string, entries, valueBytes int) {
	for range entries {
		g.addUnit("XADD", key, g.nextID(g.stream(key)), "f", g.text()+g.longText(valueBytes))
	}
}
