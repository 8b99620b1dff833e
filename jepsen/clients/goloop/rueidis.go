//go:build heavy

package main

import (
	"fmt"

	"github.com/redis/rueidis"
)

type rueidisClient struct {
	rueidis.Client
	key string
}

// connectRueidis checks that the library, which picks its own mode, picked the one meant.
func connectRueidis(cluster bool, key string, addrs []string) (client, error) {
	db, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs})
	if err == nil && (db.Mode() == rueidis.ClientModeCluster) != cluster {
		err = fmt.Errorf("rueidis chose the mode %s", db.Mode())
	}
	return rueidisClient{db, key}, err
}

func (c rueidisClient) stopped() (bool, error) {
	return c.Do(ctx, c.B().Exists().Key(c.key+":stop").Build()).AsBool()
}

func (c rueidisClient) add(value string) (string, error) {
	return c.Do(ctx, c.B().Xadd().Key(c.key).Id("*").FieldValue().FieldValue("n", value).Build()).ToString()
}

func (c rueidisClient) read() ([]string, error) {
	streams, err := c.Do(ctx, c.B().Xreadgroup().Group(group, "reader").Block(1000).Streams().Key(c.key).Id(">").Build()).AsXRead()
	return entryIDs(streams[c.key]), err
}

func (c rueidisClient) claim() ([]string, error) {
	reply, err := c.Do(ctx, c.B().Xautoclaim().Key(c.key).Group(group).Consumer("rescuer").MinIdleTime("0").Start("0").Build()).ToArray()
	if err != nil {
		return nil, err
	}
	entries, err := reply[1].AsXRange()
	return entryIDs(entries), err
}

func (c rueidisClient) ack(ids []string) error {
	return c.Do(ctx, c.B().Xack().Key(c.key).Group(group).Id(ids...).Build()).Error()
}

func entryIDs(entries []rueidis.XRangeEntry) (ids []string) {
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	return ids
}
