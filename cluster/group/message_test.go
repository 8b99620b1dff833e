package group

import (
	"bytes"
	"hash/crc32"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
)

func sampleRequests() []request {
	members := raft.EncodeConfiguration(configuration{Seats: []seat{{Member{"a", 1}, true}}}.forRaft())
	return []request{
		{kind: kindHeartbeat, term: 2, keep: 9},
		{kind: kindChunk, term: 2, transfer: 7, serial: 3, name: "000004.sst", data: []byte("bytes")},
		{kind: kindAppend, term: 3, at: position{4, 2}, commit: 4, entries: []*raft.Log{
			{Index: 5, Term: 2, Type: raft.LogCommand, Data: []byte("command")},
			{Index: 6, Term: 3, Type: raft.LogNoop, Data: []byte{}},
			{Index: 7, Term: 3, Type: raft.LogConfiguration, Data: members},
		}},
	}
}

func flatten(r *request) []byte { return bytes.Join(new(encoder).encode(r), nil) }

// seal lets a fuzzer past the checksum.
func seal(body []byte) []byte {
	return order.AppendUint32(bytes.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestRequestsSurviveTheWireAndDamageDoesNot(t *testing.T) {
	for _, want := range sampleRequests() {
		frame := flatten(&want)
		got, err := decodeRequest(frame)
		must(t, err)
		want.entries, want.data = append([]*raft.Log{}, want.entries...), append([]byte{}, want.data...)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("sent %+v, and got %+v", want, got)
		}
		for i := range frame {
			flipped := bytes.Clone(frame)
			flipped[i] ^= 1
			_, flipErr := decodeRequest(flipped)
			if _, cutErr := decodeRequest(frame[:i]); flipErr == nil || cutErr == nil {
				t.Fatalf("damage at byte %d of %+v went unnoticed", i, want)
			}
		}
	}
}

func FuzzDecodeRequest(f *testing.F) {
	for _, r := range sampleRequests() {
		frame := flatten(&r)
		f.Add(frame[:len(frame)-checksumBytes])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		frame := seal(body)
		if r, err := decodeRequest(frame); err == nil && !bytes.Equal(flatten(&r), frame) {
			t.Fatalf("%+v encodes differently", r)
		}
	})
}

func FuzzDecodeReply(f *testing.F) {
	frame := (&reply{ok: true, leaderless: true, term: 1, last: position{2, 3}, commit: 4, clockNs: 5}).encode(nil)
	f.Add(frame[:len(frame)-checksumBytes])
	f.Fuzz(func(t *testing.T, body []byte) {
		frame := seal(body)
		if r, err := decodeReply(frame); err == nil && !bytes.Equal(r.encode(nil), frame) {
			t.Fatalf("%+v encodes differently", r)
		}
	})
}
