package web

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/tidwall/redcon"

	"braid/cluster"
	"braid/engine"
	"braid/engine/inspect"
	"braid/slots"
)

const (
	// A page has pageStreams to twice as many, since a scan can only resume where it stopped.
	pageStreams = 50
	// searchTime is how long one request looks for a page's worth. The browser asks again for the rest.
	searchTime = 200 * time.Millisecond
	// maxScanCount keeps each step of a search from holding up its shard.
	maxScanCount = 3200
)

type searchQuestion struct {
	Pattern []byte `json:"pattern"`
	Cursor  uint64 `json:"cursor,string"`
}

type searchResult struct {
	Keys []inspect.Text `json:"keys"`
	// Cursor resumes the search, and is 0 at its end.
	Cursor   uint64            `json:"cursor,string"`
	Progress float64           `json:"progress"` // the share of the slots that lie before Cursor
	Skipped  []cluster.ShardID `json:"skipped"`  // for want of a leader
}

func (c *console) search(ctx context.Context, q searchQuestion) (searchResult, error) {
	r := searchResult{Keys: []inspect.Text{}, Cursor: q.Cursor, Skipped: []cluster.ShardID{}}
	topology, err := c.node.AwaitTopology(ctx)
	if err != nil {
		return r, errNoCluster
	}
	for count, began := pageStreams, time.Now(); ; {
		shard := topology.ShardOf(engine.CursorSlot(r.Cursor))
		keys, next, err := c.scan(ctx, shard, r.Cursor, q.Pattern, count)
		switch {
		case errors.Is(err, cluster.ErrUnavailable):
			r.Skipped, next = append(r.Skipped, shard.ID), cursorAfter(shard)
		case err != nil:
			return r, err
		case len(r.Keys)+len(keys) > 2*pageStreams && count > pageStreams:
			count = max(count/8, pageStreams)
			continue
		}
		r.Keys, r.Cursor, count = append(r.Keys, keys...), next, min(2*count, maxScanCount)
		if r.Cursor == 0 || len(r.Keys) >= pageStreams || time.Since(began) > searchTime {
			r.Progress = float64(engine.CursorSlot(r.Cursor)) / slots.Count
			return r, nil
		}
	}
}

func cursorAfter(shard *cluster.ShardInfo) uint64 {
	if shard.Slots.Last == slots.Count-1 {
		return 0
	}
	return engine.CursorAt(shard.Slots.Last + 1)
}

func (c *console) scan(ctx context.Context, shard *cluster.ShardInfo, cursor uint64, pattern []byte, count int) (keys []inspect.Text, next uint64, err error) {
	if !shard.HasLeader {
		return nil, 0, cluster.ErrUnavailable
	}
	page, err := c.run(ctx, engine.CursorSlot(cursor), []byte("SCAN"), strconv.AppendUint(nil, cursor, 10),
		[]byte("MATCH"), pattern, []byte("TYPE"), []byte("stream"), []byte("COUNT"), []byte(strconv.Itoa(count)))
	if err != nil {
		return nil, 0, err
	}
	cursorBytes, nextCursor := redcon.ReadNextRESP(page.Data)
	_, names := redcon.ReadNextRESP(page.Data[cursorBytes:])
	names.ForEach(func(name redcon.RESP) bool {
		keys = append(keys, inspect.Name(name.Data))
		return true
	})
	next, err = strconv.ParseUint(nextCursor.String(), 10, 64)
	return keys, next, err
}
