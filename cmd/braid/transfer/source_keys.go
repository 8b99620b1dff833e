package transfer

import (
	"context"
	"errors"

	"braid/engine/dump"
)

const (
	// pageBytes is about what one command asks a source for.
	pageBytes     = 128 << 10
	maxValueBytes = 64 << 20
)

// errChanged means that a key went, or became something else, while it was being read.
var errChanged = errors.New("the key changed")

// unsupported says why Braid cannot hold a key.
type unsupported string

func (u unsupported) Error() string { return string(u) }

const errTooLarge unsupported = "a value of more than 64 MiB"

var kinds = map[string]dump.Kind{"string": dump.String, "hash": dump.Hash, "stream": dump.Stream}

// keyReader turns one key of a source into records.
type keyReader struct {
	ctx    context.Context
	server *server
	name   string
}

func (k keyReader) do(args ...any) (value, error) {
	reply, err := k.server.do(k.ctx, args...)
	return reply, noticeChange(err)
}

func (k keyReader) timed(args ...any) (reply value, nowMs int64, err error) {
	reply, nowMs, err = k.server.timed(k.ctx, args...)
	return reply, nowMs, noticeChange(err)
}

func noticeChange(err error) error {
	if isRefusal(err, "WRONGTYPE", "NOGROUP", "ERR no such key") {
		return errChanged
	}
	return err
}

func (k keyReader) describe() (key dump.Key, err error) {
	reply, err := k.do("TYPE", k.name)
	kind, supported := kinds[reply.text()]
	switch {
	case err != nil:
		return key, err
	case reply.text() == "none":
		return key, errChanged
	case !supported:
		return key, unsupported("type " + reply.text())
	}
	key = dump.Key{Name: []byte(k.name), Kind: kind}
	// Most keys have no TTL, and so need no transaction. PEXPIRETIME is too new.
	ttl, err := k.do("PTTL", k.name)
	if err == nil && ttl.int() >= 0 {
		var nowMs int64
		if ttl, nowMs, err = k.timed("PTTL", k.name); ttl.int() >= 0 {
			key.DeadlineMs = nowMs + ttl.int()
		}
	}
	if err == nil && ttl.int() < -1 {
		err = errChanged
	}
	return key, err
}

// read gives v all that commands show of the key.
func (k keyReader) read(kind dump.Kind, v dump.Visitor) (hidden, error) {
	switch kind {
	case dump.String:
		return hidden{}, k.readString(v)
	case dump.Hash:
		return hidden{}, k.readHash(v)
	default:
		return k.readStream(v)
	}
}

func (k keyReader) readString(v dump.Visitor) error {
	for offset := 0; ; offset += pageBytes {
		part, err := k.do("GETRANGE", k.name, offset, offset+pageBytes-1)
		if err != nil {
			return err
		}
		if offset == 0 && len(part.text()) == pageBytes {
			if length, err := k.do("STRLEN", k.name); err != nil {
				return err
			} else if length.int() > maxValueBytes {
				return errTooLarge
			}
		}
		if err := v.Text(part.bytes()); err != nil || len(part.text()) < pageBytes {
			return err
		}
	}
}

// nextCount sizes a page by the one before it. It grows slowly, since later items may be larger.
func nextCount(count int, page value) int {
	const maxCount = 2048
	return max(1, min(4*count, maxCount, count*pageBytes/page.size()))
}

func (k keyReader) readHash(v dump.Visitor) error {
	fields := 0
	for cursor, count, more := "0", 4, true; more; more = cursor != "0" {
		reply, err := k.do("HSCAN", k.name, cursor, "COUNT", count)
		page := reply.at(1)
		if err == nil {
			err = k.checkFieldTTLs(page)
		}
		for i := 0; i < page.len() && err == nil; i += 2 {
			name, value := page.at(i).bytes(), page.at(i+1).bytes()
			if len(name)+len(value) > maxValueBytes {
				return errTooLarge
			}
			err = v.Field(name, value)
		}
		if err != nil {
			return err
		}
		cursor, count, fields = reply.at(0).text(), nextCount(count, page), fields+page.len()/2
	}
	if fields == 0 {
		return errChanged
	}
	return nil
}

func (k keyReader) checkFieldTTLs(page value) error {
	if !k.server.fieldTTLs || page.len() == 0 {
		return nil
	}
	args := []any{"HPTTL", k.name, "FIELDS", page.len() / 2}
	for i := 0; i < page.len(); i += 2 {
		args = append(args, page.at(i).text())
	}
	ttls, err := k.do(args...)
	for ttl := range ttls.items {
		if ttl.int() >= 0 {
			return unsupported("a hash with fields that expire")
		}
	}
	return err
}
