package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	"braid/engine/stream"
)

// addition is the arguments of XADD.
type addition struct {
	trimOptions
	mustExist bool
	id        stream.ID
	form      stream.Form // Invalid stands for *
	fields    [][]byte

	producer []byte // nil: not idempotent
	token    []byte // nil: made from the fields
}

func (c *call) parseAddition(a *addition) error {
	args := c.args[2:]
	for len(args) > 0 && !stream.IsSymbol(args[0], '*') {
		used, err := a.parseOption(args)
		if err != nil {
			return err
		}
		if used == 0 {
			if a.id, a.form = stream.ParseID(args[0]); a.form == stream.Invalid {
				return errInvalidID
			}
			if a.producer != nil {
				return replyError("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
			}
			break
		}
		args = args[used:]
	}
	if err := a.finish(&c.settings, false); err != nil {
		return err
	}
	if len(args) < 3 || len(args)%2 == 0 {
		return wrongArity(c.command)
	}
	if a.id.IsZero() && (a.form == stream.Whole || a.form == stream.MsOnly) {
		return replyError("ERR The ID specified in XADD must be greater than 0-0")
	}
	a.fields = args[1:]
	return nil
}

// parseOption returns how many arguments the first option takes, or 0 if there is none.
func (a *addition) parseOption(args [][]byte) (used int, err error) {
	var name string
	switch {
	case is(args[0], "nomkstream"):
		a.mustExist = true
		return 1, nil
	case is(args[0], "idmp") && len(args) > 2:
		name, used, a.token = "IDMP", 3, args[2]
	case is(args[0], "idmpauto") && len(args) > 1:
		name, used = "IDMPAUTO", 2
	default:
		return a.trimOptions.parseOption(args)
	}
	switch {
	case a.producer != nil:
		return 0, replyError("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		return 0, errorf("ERR syntax error, %s requires a non-empty producer ID", name)
	case name == "IDMP" && len(a.token) == 0:
		return 0, replyError("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	a.producer = args[1]
	return used, nil
}

// nextID picks the new entry's ID, which is above top whatever the clock says.
func (a *addition) nextID(top stream.ID, nowMs int64) (stream.ID, error) {
	next, ok := top.Next()
	if !ok {
		return next, errIDsExhausted
	}
	id := a.id
	switch {
	case a.form == stream.Invalid:
		id = generatedID(top, nowMs)
	case a.form == stream.AnySeq && id.Ms == next.Ms:
		id = next
	}
	if !top.Less(id) {
		return id, replyError("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, nil
}

// contentToken stands for a set of pairs, in any order.
func contentToken(fields [][]byte) []byte {
	var high, low uint64
	var scratch [512]byte
	for i := 0; i < len(fields); i += 2 {
		sum := sha256.Sum256(append(appendBytes(scratch[:0], fields[i]), fields[i+1]...))
		high, low = high+binary.BigEndian.Uint64(sum[:]), low+binary.BigEndian.Uint64(sum[8:])
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), high), low)
}

func xadd(c *call) error {
	var a addition
	if err := c.parseAddition(&a); err != nil {
		return err
	}
	s, err := c.lookupStream(c.args[1])
	switch {
	case err != nil:
		return err
	case s == nil && a.mustExist:
		c.w.Nil()
		return nil
	case s == nil: // no ID that has come this far can fail on a new stream
		s = c.createStream(c.args[1])
	}
	if a.producer != nil {
		if a.token == nil {
			a.token = contentToken(a.fields)
		}
		if id, found := s.Recorded(a.producer, a.token); found {
			s.CountDuplicate()
			s.HeaderChanged()
			writeID(c.w, id)
			return nil
		}
	}
	id, err := a.nextID(s.LastID, c.nowMs)
	if err != nil {
		return err
	}
	c.addEntry(s, id, a.fields)
	if a.producer != nil {
		s.Record(a.producer, a.token, id)
		s.scheduleWork()
	}
	if a.hasStrategy {
		s.Trim(&a.Trim)
	}
	writeID(c.w, id)
	return nil
}

func (c *call) addEntry(s *streamValue, id stream.ID, fields [][]byte) {
	c.modified(s.object)
	s.Add(id, fields, c.settings.nodeLimits(), c.stamp)
	c.signal(s.object)
}

func (s *settings) nodeLimits() stream.NodeLimits {
	return stream.NodeLimits{Entries: int(s.streamNodeMaxEntries), Bytes: int(s.streamNodeMaxBytes)}
}

func xsetid(c *call) error {
	top, err := idArg(c.args[2])
	if err != nil {
		return err
	}
	added, maxDeleted := int64(-1), stream.ID{}
	for options := c.args[3:]; len(options) > 0; options = options[2:] {
		switch {
		case len(options) > 1 && is(options[0], "entriesadded"):
			added, err = countArg(options[1], "ERR entries_added must be positive")
		case len(options) > 1 && is(options[0], "maxdeletedid"):
			if maxDeleted, err = idArg(options[1]); top.Less(maxDeleted) {
				err = replyError("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
	}
	s, err := c.existingStream(c.args[1])
	switch {
	case err != nil:
		return err
	case top.Less(s.MaxDeletedID):
		return replyError("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case top.Less(s.LastLiveID()):
		return replyError("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= 0 && added < int64(s.Len()):
		return replyError("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.HeaderChanged()
	s.LastID = top
	if added >= 0 {
		s.EntriesAdded = added
	}
	if !maxDeleted.IsZero() {
		s.MaxDeletedID = maxDeleted
	}
	s.scheduleWork() // scheduled entries may have been waiting for an ID
	c.w.OK()
	return nil
}

func xcfgset(c *call) error {
	s, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	var given stream.Window
	for options := c.args[2:]; len(options) > 0; options = options[2:] {
		switch {
		case len(options) > 1 && is(options[0], "idmp-duration"):
			err = parseWindowOption(&given.Seconds, options[1], "IDMP-DURATION", 86400, "seconds")
		case len(options) > 1 && is(options[0], "idmp-maxsize"):
			err = parseWindowOption(&given.Records, options[1], "IDMP-MAXSIZE", 10000, "entries")
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
	}
	if given == (stream.Window{}) {
		return replyError("ERR At least one parameter must be specified")
	}
	s.HeaderChanged()
	s.SetWindow(stream.Window{Seconds: cmp.Or(given.Seconds, s.Window().Seconds), Records: cmp.Or(given.Records, s.Window().Records)})
	c.w.OK()
	return nil
}

func parseWindowOption(value *int32, arg []byte, name string, most int64, unit string) error {
	if *value != 0 {
		return errorf("ERR %s specified multiple times", name)
	}
	n, err := intArg(arg)
	if err == nil && (n < 1 || n > most) {
		err = errorf("ERR %s must be between 1 and %d %s", name, most, unit)
	}
	*value = int32(n)
	return err
}

func xidmprecord(c *call) error {
	producer, token := c.args[2], c.args[3]
	id, err := idArg(c.args[4])
	switch {
	case err != nil:
		return err
	case len(producer) == 0:
		return replyError("ERR producer ID must be non-empty")
	case len(token) == 0:
		return replyError("ERR idempotent ID must be non-empty")
	}
	s, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	if !s.Has(id) {
		return replyError("ERR No such message in stream")
	}
	if recorded, found := s.Recorded(producer, token); !found {
		s.HeaderChanged()
		s.Record(producer, token, id)
		s.scheduleWork()
	} else if recorded != id {
		return replyError("ERR IID already exists for this producer with a different stream ID")
	}
	c.w.OK()
	return nil
}
