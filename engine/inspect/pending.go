package inspect

import (
	"cmp"
	"slices"
	"sort"

	"braid/engine/stream"
)

// The count of pending entries stops after pendingEffort. A row costs 1, and finding a run of them runEffort.
const (
	pendingEffort = 125_000
	runEffort     = 32
)

// Each bound is the least value of its Bucket.
var (
	idleBoundsMs   = []int64{0, 1000, 10_000, 60_000, 600_000, 3_600_000, 86_400_000}
	deliveryBounds = []int64{0, 2, 3, 4, 5, 10, 100}
)

// Pending describes a group's pending entries.
type Pending struct {
	// Counted is how many of them, from the longest idle on, all but ByID cover.
	Counted       int          `json:"counted"`
	Released      int          `json:"released"` // of those, how many no consumer holds; they have no idle time
	IdleMs        []Bucket     `json:"idle_ms"`
	Deliveries    []Bucket     `json:"deliveries"`
	LongestIdle   []PendingRow `json:"longest_idle"`
	MostDelivered []PendingRow `json:"most_delivered"`

	ByID   []PendingRow `json:"by_id"`
	NextID string       `json:"next_id"` // where the next page of ByID starts, if there is one
}

// Bucket counts the values from its From up to the next Bucket's.
type Bucket struct {
	From  int64 `json:"from"`
	Count int   `json:"count"`
}

// PendingRow is a pending entry.
type PendingRow struct {
	ID         string `json:"id"`
	Consumer   *Text  `json:"consumer"` // nil if it has been released
	IdleMs     int64  `json:"idle_ms"`
	Deliveries int64  `json:"deliveries"`
}

type heldRow struct {
	stream.Row
	run stream.Run
}

func newBuckets(bounds []int64) []Bucket {
	buckets := make([]Bucket, len(bounds))
	for i, from := range bounds {
		buckets[i].From = from
	}
	return buckets
}

func count(buckets []Bucket, value int64, times int) {
	buckets[sort.Search(len(buckets)-1, func(i int) bool { return buckets[i+1].From > value })].Count += times
}

func (s Subject) pending(g *stream.Group, fromText string) (Pending, error) {
	from, err := ParseID(cmp.Or(fromText, "0"))
	if err != nil {
		return Pending{}, err
	}
	p := s.countPending(g)
	var page []heldRow
	for run, row := range g.Rows(from, stream.MaxID) {
		if len(page) == pageRows {
			p.NextID = row.ID.String()
			break
		}
		page = append(page, heldRow{row, run})
	}
	p.ByID = s.describeRows(g, page)
	return p, nil
}

func (s Subject) countPending(g *stream.Group) Pending {
	p, effort := Pending{IdleMs: newBuckets(idleBoundsMs), Deliveries: newBuckets(deliveryBounds)}, pendingEffort
	var longestIdle, mostDelivered []heldRow
	for run := range g.RunsByAge() {
		if p.Counted += run.Len(); run.Consumer() == stream.Nobody {
			p.Released += run.Len()
		} else {
			count(p.IdleMs, s.NowMs-run.DeliveredMs(), run.Len())
		}
		for row := range run.Rows(stream.ID{}, stream.MaxID) {
			if count(p.Deliveries, row.Deliveries, 1); len(longestIdle) < pageRows {
				longestIdle = append(longestIdle, heldRow{row, run})
			}
			mostDelivered = rank(mostDelivered, heldRow{row, run})
		}
		if effort -= runEffort + run.Len(); effort <= 0 {
			break
		}
	}
	p.LongestIdle, p.MostDelivered = s.describeRows(g, longestIdle), s.describeRows(g, mostDelivered)
	return p
}

// rank keeps a page of the rows with the most deliveries.
func rank(top []heldRow, row heldRow) []heldRow {
	at := sort.Search(len(top), func(i int) bool { return top[i].Deliveries < row.Deliveries })
	if at == pageRows {
		return top
	}
	return slices.Insert(top[:min(len(top), pageRows-1)], at, row)
}

func (s Subject) describeRows(g *stream.Group, rows []heldRow) []PendingRow {
	described := make([]PendingRow, len(rows))
	for i, row := range rows {
		described[i] = PendingRow{ID: row.ID.String(), Deliveries: row.Deliveries}
		if holder, held := g.ConsumerByNumber(row.run.Consumer()); held {
			described[i].Consumer, described[i].IdleMs = new(Name(holder.Name)), max(s.NowMs-row.run.DeliveredMs(), 0)
		}
	}
	return described
}
