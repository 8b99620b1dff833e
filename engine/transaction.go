package engine

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// Watch is a key and the Token that WatchToken gave for it.
type Watch struct{ Key, Token []byte }

// Transaction packs commands into one, which replies as EXEC does.
func Transaction(watches []Watch, commands [][][]byte) (*Command, [][]byte) {
	args := [][]byte{nil, numberArg(2 * len(watches))}
	for _, w := range watches {
		args = append(args, w.Key, w.Token)
	}
	var flags Flags
	for _, member := range commands {
		args = append(append(args, numberArg(len(member))), member...)
		if c, err := resolveMember(member); err == nil {
			flags |= c.Flags
		}
	}
	command := readingTransaction
	if flags&Grows != 0 {
		command = growingTransaction
	} else if flags&Write != 0 {
		command = writingTransaction
	}
	args[0] = []byte(command.Name)
	return command, args
}

// resolveMember finds a command of a transaction. Those may be internal, as CONFIG SET's is, but do not nest.
func resolveMember(args [][]byte) (*Command, error) {
	c, err := ResolveLogged(args)
	if err == nil && c.Flags&Internal != 0 && c.MovableKeys() {
		return nil, replyError("ERR MULTI calls can not be nested")
	}
	return c, err
}

// cutCounted splits off a run of arguments that is led by its length.
func cutCounted(args [][]byte) (run, rest [][]byte, ok bool) {
	if len(args) == 0 {
		return nil, nil, false
	}
	n, ok := parseInt(args[0])
	if !ok || n < 0 || n >= int64(len(args)) {
		return nil, nil, false
	}
	return args[1 : 1+n], args[1+n:], true
}

func transactionKeys(dst, args [][]byte) [][]byte {
	watches, rest, _ := cutCounted(args[1:])
	for i := 0; i < len(watches); i += 2 {
		dst = append(dst, watches[i])
	}
	for member, rest, ok := cutCounted(rest); ok; member, rest, ok = cutCounted(rest) {
		if c, err := resolveMember(member); err == nil {
			dst = c.Keys(dst, member)
		}
	}
	return dst
}

const (
	errReplyTooLong   replyError = "ERR the command ran, but its reply would take the transaction's past the limit of 64 MiB"
	errMemberNotOwned replyError = "ERR the command is for slots that the transaction's shard does not serve"
)

func exec(c *call) error {
	watches, rest, ok := cutCounted(c.args[1:])
	if !ok || len(watches)%2 != 0 {
		return errSyntax
	}
	members, writes := 0, c.command.Flags&Write != 0
	for member, rest, ok := cutCounted(rest); ok; member, rest, ok = cutCounted(rest) {
		members++
		if writes {
			continue
		}
		if command, err := resolveMember(member); err == nil && command.Flags&Write != 0 {
			return errSyntax
		}
	}
	for i := 0; i < len(watches); i += 2 {
		if c.changedSince(watches[i], watches[i+1]) {
			c.w.NilArray()
			return nil
		}
	}

	c.inTransaction = true
	limitBytes, full := c.replyBytes()+maxValueBytes+pieceBytes, false
	c.w.Array(members)
	for member, rest, ok := cutCounted(rest); ok; member, rest, ok = cutCounted(rest) {
		start, startBytes := c.w.Mark(), c.replyBytes()
		if full && onlyReads(member) {
			c.w.Error(string(errReplyTooLong)) // without the cost of building one to throw away
		} else if c.run(resolveMember, member) != Answered {
			c.w.Error(string(errMemberNotOwned))
		} else if size := c.replyBytes(); size > limitBytes && size-startBytes > int64(len(errReplyTooLong)) {
			c.w.Rewind(start)
			c.w.Error(string(errReplyTooLong))
			full = true
		}
		c.betweenKeys()
	}
	c.inTransaction = false
	return nil
}

func (c *call) replyBytes() int64 { return int64(c.w.Size()) + c.deferredBytes }

func onlyReads(member [][]byte) bool {
	command, err := resolveMember(member)
	return err == nil && command.Flags&ReadOnly != 0
}

// A token is whether the key existed, then the shard's stamp.
const tokenBytes = 1 + 8

func watchToken(c *call) error {
	token := make([]byte, 1, tokenBytes)
	if c.lookup(c.args[1]) != nil {
		token[0] = 1
	}
	c.w.Bulk(binary.BigEndian.AppendUint64(token, c.stamp))
	return nil
}

func (c *call) changedSince(key, token []byte) bool {
	if len(token) != tokenBytes {
		return true
	}
	existed, stamp := token[0] == 1, binary.BigEndian.Uint64(token[1:])
	if o := c.lookup(key); o != nil {
		return o.version > stamp
	}
	return existed || c.createdSince(key, stamp)
}

// A watched key that is absent before and after may have existed in between. A
// fixed table remembers, for each bucket of names, the last name that was created,
// when, and when any other name last was. So it never misses a creation, and errs
// only if two other names in the bucket were created during the watch.
const (
	stampBuckets = 4096
	stampWords   = 3
)

func stampRow(hash uint64) (index int, fingerprint uint64) {
	return int(hash%stampBuckets) * stampWords, hash >> 36
}

func (k *keyspace) noteCreation(nameHash, stamp uint64) {
	k.anticipation.created++
	index, fingerprint := stampRow(nameHash)
	row := k.stamps.change(index, stampWords)
	if row[0] != fingerprint {
		row[0], row[2] = fingerprint, row[1]
	}
	row[1] = stamp
}

func (k *keyspace) createdSince(key []byte, stamp uint64) bool {
	index, fingerprint := stampRow(xxhash.Sum64(key))
	row := k.stamps.words[index:]
	if row[0] == fingerprint {
		return row[1] > stamp
	}
	return row[2] > stamp
}
