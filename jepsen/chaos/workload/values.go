package workload

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos/history"
)

const (
	valueField   = "value"
	paddingField = "padding"
)

func (c *client) newEntry() history.Entry {
	c.values++
	return history.Entry{Value: fmt.Sprintf("%s:%d", c.name, c.values)}
}

// padding gives an entry some bulk. It follows from the value, so it is checked but not recorded.
func padding(value string) string {
	seed := sha256.Sum256([]byte(value))
	sizeBytes := int(seed[0]) / 2
	if seed[1] == 0 {
		sizeBytes *= 200
	}
	bulk := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8(seed).Read(bulk) // never fails
	return base64.RawStdEncoding.EncodeToString(bulk)
}

func fields(entry history.Entry) []any {
	return []any{valueField, entry.Value, paddingField, padding(entry.Value)}
}

func addArgs(s *stream, entry history.Entry) *redis.XAddArgs {
	return &redis.XAddArgs{Stream: s.key, Values: fields(entry)}
}

// valueOf gives a damaged entry a value that nobody wrote.
func valueOf(fields map[string]any) string {
	value, _ := fields[valueField].(string)
	if len(fields) != 2 || fields[paddingField] != padding(value) {
		value += " (damaged)"
	}
	return value
}

// takeID copies an XADD's result into the entry.
func takeID(entry *history.Entry, add *redis.StringCmd) error {
	if add.Val() == "" && add.Err() != nil {
		return add.Err()
	}
	return entry.ID.UnmarshalText([]byte(add.Val()))
}

// takeEntries copies what was read into the operation.
func takeEntries(op *history.Op, messages []redis.XMessage, err error) error {
	if err != nil {
		return err
	}
	for _, message := range messages {
		entry := history.Entry{Value: valueOf(message.Values)}
		if err := entry.ID.UnmarshalText([]byte(message.ID)); err != nil {
			return err
		}
		op.Entries = append(op.Entries, entry)
	}
	return nil
}

func takeStream(op *history.Op, s *stream, read *redis.XStreamSliceCmd) error {
	streams, err := read.Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil
	case err != nil:
		return err
	case len(streams) != 1 || streams[0].Stream != s.key:
		return fmt.Errorf("a reply about other streams: %v", streams)
	}
	return takeEntries(op, streams[0].Messages, nil)
}
