package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/redis/go-redis/v9"

	"braid/docs/examples/retry"
)

// An Event is a change in one product's stock.
type Event struct {
	Type  string `json:"type"`
	Units int    `json:"units"`
}

// Load returns a stream's events and its version, which is the last one's ID.
func Load(ctx context.Context, db *redis.Client, key string) ([]Event, string, error) {
	entries, err := read(ctx, db, key, "-", 1<<31)
	events, version := make([]Event, len(entries)), "0-0"
	for i, entry := range entries {
		text, _ := entry.Values["event"].(string)
		version, err = entry.ID, errors.Join(err, json.Unmarshal([]byte(text), &events[i]))
	}
	return events, version, err
}

// Append adds all the events if the stream is still at version, and reports whether it did.
func Append(ctx context.Context, db *redis.Client, key, version string, events ...Event) (bool, error) {
	commit := rand.Text()
	command := []any{"XAPPEND", key, version}
	for _, event := range events {
		text, err := json.Marshal(event)
		if err != nil {
			return false, err
		}
		command = append(command, "ENTRY", 2, "event", text, "commit", commit)
	}
	err := retry.Do(ctx, func() error { return db.Do(ctx, command...).Err() })
	if !redis.HasErrorPrefix(err, "CONFLICT") {
		return err == nil, err
	}
	// The winner may be an earlier attempt of ours, whose reply was lost.
	next, err := read(ctx, db, key, "("+version, 1)
	return len(next) == 1 && next[0].Values["commit"] == commit, err
}

func read(ctx context.Context, db *redis.Client, key, from string, count int64) (entries []redis.XMessage, err error) {
	err = retry.Do(ctx, func() error {
		entries, err = db.XRangeN(ctx, key, from, "+", count).Result()
		return err
	})
	return entries, err
}

// Reserve takes one unit, and reports false if none is left.
func Reserve(ctx context.Context, db *redis.Client, key string) (bool, error) {
	for {
		history, version, err := Load(ctx, db, key)
		left := 0
		for _, event := range history {
			left += event.Units
		}
		if err != nil || left == 0 {
			return false, err
		}
		events := []Event{{"reserved", -1}}
		if left == 1 {
			events = append(events, Event{"sold-out", 0})
		}
		if won, err := Append(ctx, db, key, version, events...); won || err != nil {
			return won, err
		}
	}
}
