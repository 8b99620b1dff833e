package inspect

import (
	"errors"

	"braid/engine/stream"
)

const maxConsumers = 100

// GroupsQuery asks for a page of groups, in the order of their names.
type GroupsQuery struct {
	From []byte `json:"from"`
}

// Groups is a page of groups.
type Groups struct {
	List []Group `json:"list"`
	Next []byte  `json:"next"` // the From of the next page, if there is one
}

// Group sums up a consumer group.
type Group struct {
	Name          Text   `json:"name"`
	LastDelivered string `json:"last_delivered"`
	Backlog
}

// Backlog is what a group has yet to do.
type Backlog struct {
	Lag       int64 `json:"lag"`
	Pending   int64 `json:"pending"`
	Consumers int64 `json:"consumers"`
	// OldestPendingMs is the longest that a consumer has held a pending entry since its last delivery.
	OldestPendingMs int64 `json:"oldest_pending_ms"`
}

// BacklogOf measures a group of s.
func BacklogOf(s *stream.Stream, g *stream.Group, nowMs int64) Backlog {
	// XINFO's lag is often unknown, and a client can make it say anything.
	b := Backlog{Lag: int64(s.Len() - s.RankAfter(g.LastDelivered())), Pending: int64(g.Counts().Pending), Consumers: int64(g.Counts().Consumers)}
	if deliveredMs, found := g.OldestDeliveryMs(); found {
		b.OldestPendingMs = max(nowMs-deliveredMs, 0)
	}
	return b
}

// GroupQuery asks about one group.
type GroupQuery struct {
	Name []byte `json:"name"`
	// PendingFrom is the ID at which Pending.ByID starts, or empty.
	PendingFrom string `json:"pending_from"`
}

// GroupDetail describes one group.
type GroupDetail struct {
	Group
	Policy       Policy     `json:"policy"`
	ConsumerList []Consumer `json:"consumer_list"` // those with pending entries first
	PendingList  Pending    `json:"pending_list"`
}

// Consumer describes a consumer.
type Consumer struct {
	Name     Text  `json:"name"`
	Pending  int   `json:"pending"`
	SeenMs   int64 `json:"seen_ms"`
	ActiveMs int64 `json:"active_ms"` // -1 if it has never been given an entry
}

func (s Subject) sumUp(name []byte, g *stream.Group) Group {
	return Group{Name: Name(name), LastDelivered: g.LastDelivered().String(), Backlog: BacklogOf(s.Stream, g, s.NowMs)}
}

func (s Subject) groups(q GroupsQuery) *Groups {
	page := &Groups{List: []Group{}}
	for name, g := range s.GroupsFrom(q.From) {
		if len(page.List) == pageRows {
			page.Next = Name(name).Head
			break
		}
		page.List = append(page.List, s.sumUp(name, g))
	}
	return page
}

func (s Subject) group(q GroupQuery) (*GroupDetail, error) {
	g := s.Group(q.Name)
	if g == nil {
		return nil, errors.New("the stream has no such group")
	}
	pending, err := s.pending(g, q.PendingFrom)
	return &GroupDetail{Group: s.sumUp(q.Name, g), Policy: policyOf(g), ConsumerList: s.consumers(g), PendingList: pending}, err
}

func (s Subject) consumers(g *stream.Group) []Consumer {
	list := []Consumer{}
	add := func(c stream.Consumer) (hasRoom bool) {
		list = append(list, Consumer{Name: Name(c.Name), Pending: c.Pending, SeenMs: s.SeenMs(g, c), ActiveMs: c.ActiveMs})
		return len(list) < maxConsumers
	}
	if g.Holders()(add); len(list) < maxConsumers {
		g.Consumers()(func(c stream.Consumer) bool { return c.Pending > 0 || add(c) })
	}
	return list
}
