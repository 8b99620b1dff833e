package engine

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"braid/engine/store"
	"braid/internal/wake"
)

// digestPieceBytes is how much is hashed between two pauses.
const digestPieceBytes = 1 << 20

// Digest freezes the present state. The function that it returns, to be called
// exactly once, hashes that state off the lock, using at most half a core.
// Replicas at one log index have equal digests, whatever their files look like.
func (e *Engine) Digest() (func(context.Context) (uint64, error), error) {
	var snapshot *store.Snapshot
	hash := xxhash.New()
	err := e.locked(func(k *keyspace) {
		k.saveDirty()
		snapshot = k.store.Snapshot()
		_, _ = hash.Write(appendUints(appendUints(k.encode(nil), k.counts.words...), k.stamps.words...))
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (uint64, error) {
		defer snapshot.Close()
		for from := []byte{0}; from != nil; {
			began := time.Now()
			if err := readSnapshot(snapshot, func(r *store.Reader) { from = hashPiece(hash, r, from) }); err != nil {
				return 0, err
			}
			if !wake.Sleep(ctx, time.Since(began)) {
				return 0, ctx.Err()
			}
		}
		return hash.Sum64(), nil
	}, nil
}

// hashPiece hashes some data and timers, and returns where to go on, or nil at the end.
func hashPiece(hash *xxhash.Digest, r *store.Reader, from []byte) (next []byte) {
	var lengths []byte
	hashedBytes := 0
	must(r.Scan(from, []byte{spaceTimers + 1}, store.Ascending, func(key, value []byte) bool {
		if hashedBytes >= digestPieceBytes {
			next = append(next, key...)
			return false
		}
		lengths = binary.BigEndian.AppendUint64(lengths[:0], uint64(len(key))<<32|uint64(len(value)))
		for _, part := range [][]byte{lengths, key, value} {
			n, _ := hash.Write(part)
			hashedBytes += n
		}
		return true
	}))
	return next
}
