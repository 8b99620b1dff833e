package web

import (
	"context"

	"braid/engine"
	"braid/engine/inspect"
	"braid/slots"
)

type replayOrder struct {
	Key     []byte          `json:"key"`
	DeadKey []byte          `json:"dead_key"`
	ID      string          `json:"id"` // of the dead letter
	To      engine.Audience `json:"to"`
}

// outcome is the ID that an action gave to an entry, or moved a group to.
type outcome struct {
	ID string `json:"id"`
}

func (c *console) replay(ctx context.Context, order replayOrder) (outcome, error) {
	slot := slots.Of(order.Key)
	if slots.Of(order.DeadKey) != slot {
		return outcome{}, refusal("a stream and its dead letters must be in one slot")
	}
	id, err := c.run(ctx, slot, engine.Replay(order.Key, order.DeadKey, order.ID, order.To)...)
	return outcome{id.String()}, err
}

type rewindOrder struct {
	Key   []byte `json:"key"`
	Group []byte `json:"group"`
	From  string `json:"from"` // the first ID that the group is to be given
}

func (c *console) rewind(ctx context.Context, order rewindOrder) (outcome, error) {
	position, err := inspect.ParseID(order.From)
	if err != nil {
		return outcome{}, refusal(err.Error())
	}
	if previous, exists := position.Previous(); exists {
		position = previous
	}
	_, err = c.run(ctx, slots.Of(order.Key), []byte("XGROUP"), []byte("SETID"), order.Key, order.Group, position.Append(nil))
	return outcome{position.String()}, err
}
