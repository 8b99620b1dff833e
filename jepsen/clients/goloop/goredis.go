//go:build heavy

package main

import (
	"time"

	"github.com/redis/go-redis/v9"
)

type goRedis struct {
	db  redis.Cmdable
	key string
}

func connectGoRedis(cluster bool, key string, addrs []string) client {
	if cluster {
		return goRedis{redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs}), key}
	}
	return goRedis{redis.NewClient(&redis.Options{Addr: addrs[0]}), key}
}

func (c goRedis) stopped() (bool, error) {
	n, err := c.db.Exists(ctx, c.key+":stop").Result()
	return n == 1, err
}

func (c goRedis) add(value string) (string, error) {
	return c.db.XAdd(ctx, &redis.XAddArgs{Stream: c.key, Values: []string{"n", value}}).Result()
}

func (c goRedis) read() ([]string, error) {
	streams, err := c.db.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: group, Consumer: "reader", Streams: []string{c.key, ">"}, Block: time.Second,
	}).Result()
	if err != nil {
		return nil, err
	}
	return messageIDs(streams[0].Messages), nil
}

func (c goRedis) claim() ([]string, error) {
	messages, _, err := c.db.XAutoClaim(ctx, &redis.XAutoClaimArgs{Stream: c.key, Group: group, Consumer: "rescuer", Start: "0"}).Result()
	return messageIDs(messages), err
}

func (c goRedis) ack(ids []string) error { return c.db.XAck(ctx, c.key, group, ids...).Err() }

func messageIDs(messages []redis.XMessage) (ids []string) {
	for _, message := range messages {
		ids = append(ids, message.ID)
	}
	return ids
}
