package cluster

import (
	"bytes"
	"testing"

	"braid/engine/reply"
	"braid/fsm"
)

func FuzzForwardedRequest(f *testing.F) {
	head := forwardHead{proto: reply.RESP2, blocks: true, shard: 1, term: 2, token: 3, timeout: 4}
	f.Add(fsm.AppendCommand(head.encode(), bytes.Fields([]byte("XREAD BLOCK 1 STREAMS s $"))))
	f.Add(encodeParked(bytes.Fields([]byte("XREAD STREAMS s 1-1"))))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var r Request
		if head, err := decodeForward(frame, &r); err == nil && (head.blocks && r.Len() != 1 || r.lastWrite > r.Len()) {
			t.Errorf("accepted %+v with %d commands", head, r.Len())
		}
		if len(frame) > 0 {
			if pinned, err := decodeParked(frame); err == nil && len(pinned) == 0 {
				t.Error("accepted a command without a name")
			}
		}
	})
}

func FuzzForwardedResult(f *testing.F) {
	f.Add([]byte{frameResult, 0, 2, ':', '1', markEnd, 1, '*', markLongPart, 0, markEnd})
	f.Fuzz(func(t *testing.T, frame []byte) {
		var r Request
		r.Reset(reply.RESP2)
		defer r.Reset(reply.None)
		r.commands.Add([][]byte{{'a'}})
		r.commands.Add([][]byte{{'b'}})
		if result, err := decodeResult(frame, &r); err == nil && (r.Replies.Len() > 2 || result.err == nil && r.Replies.Len() != 2) {
			t.Errorf("accepted %d replies to 2 commands", r.Replies.Len())
		}
	})
}
