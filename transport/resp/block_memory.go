package resp

import "sync/atomic"

const (
	// A blocked command is kept in several forms, each with a slice or an index entry for every argument.
	blockedCopies, blockedArgBytes = 6, 32
	// freeBlockedBytes covers a read of a few streams.
	freeBlockedBytes = 4 << 10

	errBlockedMemory replyError = "ERR blocked reads hold too much memory: name fewer or shorter keys, or raise --memory"
)

// blockedMemory bounds what blocked commands hold. It is apart from the budget,
// and refuses instead of queueing, because they may rightly wait for ever.
type blockedMemory struct {
	limitBytes int64
	bytes      atomic.Int64
}

// admit returns the bytes to release once the command has been answered.
func (m *blockedMemory) admit(args [][]byte) (bytes int64, err error) {
	for _, arg := range args {
		bytes += int64(blockedCopies * (blockedArgBytes + len(arg)))
	}
	if bytes <= freeBlockedBytes {
		return 0, nil
	}
	if m.bytes.Add(bytes) > m.limitBytes {
		m.release(bytes)
		return 0, errBlockedMemory
	}
	return bytes, nil
}

func (m *blockedMemory) release(bytes int64) { m.bytes.Add(-bytes) }
