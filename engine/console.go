package engine

import (
	"bytes"
	"encoding/json"
	"slices"

	"braid/engine/inspect"
	"braid/engine/stream"
)

// The console's internal commands.
var (
	inspectCommand = &Command{Name: "braid.inspect", Arity: 3, Flags: Internal | ReadOnly, FirstKey: 1, LastKey: 1, KeyStep: 1, run: inspectStream}
	replayCommand  = &Command{Name: "braid.replay", Arity: 5, Flags: Internal | Write | Grows, FirstKey: 1, LastKey: 2, KeyStep: 1, run: replayDeadLetter}
)

// Inspect replies with an inspect.Report in JSON.
func Inspect(key []byte, q inspect.Query) [][]byte {
	encoded, _ := json.Marshal(q) // it holds only what JSON can
	return inspectCommand.with(key, encoded)
}

// Audience says who is given a dead letter that is replayed.
type Audience string

// The audiences.
const (
	// ItsGroup has the original entry pending again in the group that gave it up, released and with no deliveries.
	ItsGroup Audience = "group"
	// EveryGroup has the dead letter's own fields appended as a new entry.
	EveryGroup Audience = "stream"
)

// Replay takes a dead letter out of deadKey and back to the stream at key, in the same
// slot, and replies with its ID there. An error changes nothing.
func Replay(key, deadKey []byte, id string, to Audience) [][]byte {
	return replayCommand.with(key, deadKey, []byte(id), []byte(to))
}

func inspectStream(c *call) error {
	var q inspect.Query
	if json.Unmarshal(c.args[2], &q) != nil {
		return errSyntax
	}
	s, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	var idle polls
	if s.cache != nil {
		idle = s.cache.polls
	}
	report, err := inspect.Subject{Stream: &s.Stream, NowMs: c.nowMs, SeenMs: idle.seenMs, AppendToken: appendToken}.Answer(q)
	if err != nil {
		return errorf("ERR %v", err)
	}
	encoded, err := json.Marshal(report)
	c.w.Bulk(encoded)
	return err
}

func replayDeadLetter(c *call) error {
	key, deadKey, idText, to := c.args[1], c.args[2], string(c.args[3]), Audience(c.args[4])
	s, err := c.existingStream(key)
	if err != nil {
		return err
	}
	dead, err := c.existingStream(deadKey)
	if err != nil {
		return err
	}
	id, err := inspect.ParseID(idText)
	if err != nil {
		return errInvalidID
	}
	items, err := inspect.ItemsOf(&dead.Stream, idText)
	switch own, added := stream.CutOrigin(items); {
	case err != nil:
		return replyError("ERR the dead letter is gone: it has been replayed or deleted")
	case added == nil:
		return replyError("ERR the entry is not a dead letter")
	case len(own) == 0:
		return replyError("ERR there is nothing to replay: the entry had been deleted when it became a dead letter")
	case to == ItsGroup:
		err = c.releaseOriginal(s, own, added)
	case to == EveryGroup:
		err = c.appendCopy(key, own)
	default:
		return errSyntax
	}
	if err == nil {
		c.deleteEntry(dead, id)
	}
	return err
}

func (c *call) releaseOriginal(s *streamValue, own [][]byte, added *stream.Origin) error {
	g := s.Group(added.Group)
	if g == nil {
		return replyError("ERR the stream has no such group")
	}
	// Several streams may share their dead letters, and so the ID alone proves nothing.
	id, _ := inspect.ParseID(string(added.OriginalID))
	if original, _ := inspect.ItemsOf(&s.Stream, id.String()); !slices.EqualFunc(original, own, bytes.Equal) {
		return replyError("ERR the original entry is not in this stream, so it can only be appended anew")
	}
	if _, _, pending := g.Find(id); pending {
		return replyError("ERR the original entry is pending in the group already")
	}
	g.Assign([]stream.Row{{ID: id}}, stream.Nobody, 0)
	c.signal(s.object)
	writeID(c.w, id)
	return nil
}

func (c *call) appendCopy(key []byte, own [][]byte) error {
	c.args = [][]byte{nil, key, []byte("*")}
	for _, item := range own {
		c.args = append(c.args, bytes.Clone(item))
	}
	return xadd(c)
}
