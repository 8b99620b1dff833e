package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/redcon"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
	"braid/slots"
)

// run carries out a command with a reply of bounded length, on the shard that has slot. An error reply becomes a refusal.
func (c *console) run(ctx context.Context, slot slots.Slot, args ...[]byte) (redcon.RESP, error) {
	command, err := engine.ResolveLogged(args)
	if err != nil {
		return redcon.RESP{}, refusalOf([]byte(err.Error()))
	}
	var request cluster.Request
	defer request.Reset(reply.None)
	for {
		topology, err := c.node.AwaitTopology(ctx)
		if err != nil {
			return redcon.RESP{}, errNoCluster
		}
		shard := topology.ShardOf(slot)
		request.Reset(reply.RESP2)
		request.Add(command, args)
		request.Expect(shard.Slots)
		switch err := c.node.Do(ctx, shard.ID, &request, cluster.Forward); {
		case err == nil:
			return firstReply(&request.Replies)
		case errors.Is(err, cluster.ErrOutcomeUnknown):
			return redcon.RESP{}, fmt.Errorf("shard %d lost its leader meanwhile, so this may or may not have happened", shard.ID)
		case !errors.Is(err, cluster.ErrResharded) || ctx.Err() != nil:
			return redcon.RESP{}, fmt.Errorf("shard %d: %w", shard.ID, err)
		}
	}
}

var errNoCluster = errors.New("this node is not in a cluster yet: its log says why")

func firstReply(replies *reply.Writer) (redcon.RESP, error) {
	var encoded []byte
	err := replies.Emit(0, 1, func(piece []byte) error {
		encoded = append(encoded, piece...)
		return nil
	})
	_, value := redcon.ReadNextRESP(encoded)
	if err == nil && value.Type == redcon.Error {
		err = refusalOf(value.Data)
	}
	return value, err
}

func refusalOf(errorReply []byte) refusal {
	if bytes.HasPrefix(errorReply, []byte("WRONGTYPE ")) {
		return "the key is not a stream"
	}
	return refusal(bytes.TrimPrefix(errorReply, []byte("ERR ")))
}
