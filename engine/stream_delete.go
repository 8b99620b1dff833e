package engine

import (
	"math"

	"braid/engine/stream"
)

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	stream.Trim
	hasStrategy, hasLimit, hasReferences bool
}

// parseOption returns how many arguments the first option takes, or 0 if there is none.
func (t *trimOptions) parseOption(args [][]byte) (used int, err error) {
	byID := is(args[0], "minid")
	switch {
	case len(args) > 1 && (byID || is(args[0], "maxlen")):
		return t.parseStrategy(args, byID)
	case len(args) > 1 && is(args[0], "limit"):
		limit, err := countArg(args[1], "ERR The LIMIT argument must be >= 0.")
		t.Limit, t.hasLimit = int(limit), true
		return 2, err
	}
	if references, ok := referencesArg(args[0]); ok && !t.hasReferences {
		t.References, t.hasReferences = references, true
		return 1, nil
	}
	return 0, nil
}

func (t *trimOptions) parseStrategy(args [][]byte, byID bool) (used int, err error) {
	if t.hasStrategy {
		return 0, replyError("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.hasStrategy, t.ByID, used = true, byID, 2
	if approximate := stream.IsSymbol(args[1], '~'); len(args) > 2 && (approximate || stream.IsSymbol(args[1], '=')) {
		t.Approximate, used = approximate, 3
	}
	if byID {
		t.MinID, err = idArg(args[used-1])
		return used, err
	}
	maxLen, err := countArg(args[used-1], "ERR The MAXLEN argument must be >= 0.")
	t.MaxLen = int(maxLen)
	return used, err
}

// finish checks the options as a whole, and fills in the default LIMIT.
func (t *trimOptions) finish(s *settings, needsStrategy bool) error {
	const nodesPerTrim, usualLimit, maxLimit = 100, 10_000, 1_000_000
	switch {
	case t.Limit != 0 && !t.hasStrategy:
		return replyError("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case needsStrategy && !t.hasStrategy:
		return replyError("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.hasLimit && !t.Approximate:
		return replyError("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.Approximate && !t.hasLimit:
		t.Limit = usualLimit
		if s.streamNodeMaxEntries > 0 {
			t.Limit = int(min(s.streamNodeMaxEntries, maxLimit/nodesPerTrim)) * nodesPerTrim
		}
	}
	return nil
}

func xtrim(c *call) error {
	var t trimOptions
	for args := c.args[2:]; len(args) > 0; {
		used, err := t.parseOption(args)
		if err != nil {
			return err
		}
		if used == 0 {
			return errSyntax
		}
		args = args[used:]
	}
	if err := t.finish(&c.settings, true); err != nil {
		return err
	}
	s, err := c.lookupStream(c.args[1])
	removed := 0
	if s != nil {
		if removed = s.Trim(&t.Trim); removed > 0 {
			c.modified(s.object)
		}
	}
	c.w.Int(int64(removed))
	return err
}

func (c *call) deleteEntry(s *streamValue, id stream.ID) (existed bool) {
	if existed = s.DeleteEntry(id); existed {
		c.modified(s.object)
	}
	return existed
}

func xdel(c *call) error {
	s, err := c.lookupStream(c.args[1])
	if s == nil {
		c.w.Int(0)
		return err
	}
	ids, err := appendIDs(make([]stream.ID, 0, usualBatch), c.args[2:])
	var deleted int64
	for _, id := range ids {
		if c.deleteEntry(s, id) {
			deleted++
		}
	}
	c.w.Int(deleted)
	return err
}

// What XDELEX and XACKDEL answer for an ID.
const (
	deletionAbsent     = -1
	deletionDone       = 1
	deletionReferenced = 2
)

// parseDeletion reads the options of XDELEX and XACKDEL.
func parseDeletion(args [][]byte) (references stream.References, ids [][]byte, err error) {
	for hasReferences := false; len(args) > 0; {
		if given, ok := referencesArg(args[0]); ok && !hasReferences {
			references, hasReferences, args = given, true, args[1:]
			continue
		}
		if len(args) < 2 || !is(args[0], "ids") {
			return 0, nil, errSyntax
		}
		ids, args, err = cutIDs(args[1:], math.MaxInt64, "ERR Number of IDs must be a positive integer", "ERR The `numids` parameter must match the number of arguments")
		if err != nil {
			return 0, nil, err
		}
	}
	if ids == nil {
		return 0, nil, replyError("ERR IDS option is required")
	}
	return references, ids, nil
}

// cutIDs splits off a list that is led by its length.
func cutIDs(args [][]byte, most int64, notPositive, tooFew replyError) (ids, rest [][]byte, err error) {
	switch n, _ := parseInt(args[0]); {
	case n < 1 || n > most:
		return nil, nil, notPositive
	case n >= int64(len(args)):
		return nil, nil, tooFew
	default:
		return args[1 : 1+n], args[1+n:], nil
	}
}

func xdelex(c *call) error {
	s, err := c.lookupStream(c.args[1])
	if err != nil {
		return err
	}
	return c.deleteEach(s, nil, c.args[2:])
}

func xackdel(c *call) error {
	s, g, err := c.lookupGroup(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	if g == nil {
		s = nil
	}
	return c.deleteEach(s, g, c.args[3:])
}

// deleteEach deletes entries of s, which may be nil. Given a group, it takes only those that it can acknowledge there.
func (c *call) deleteEach(s *streamValue, g *stream.Group, options [][]byte) error {
	references, args, err := parseDeletion(options)
	if err != nil {
		return err
	}
	c.w.Array(len(args))
	if s == nil {
		for range args {
			c.w.Int(deletionAbsent)
		}
		return nil
	}
	ids, err := appendIDs(make([]stream.ID, 0, usualBatch), args)
	for _, id := range ids {
		switch {
		case g != nil && g.Acknowledge(id) == 0:
			c.w.Int(deletionAbsent)
		case references == stream.OnlyAcknowledged && s.Referenced(id):
			c.w.Int(deletionReferenced)
		default:
			if references == stream.DeleteReferences {
				s.Unreference(id)
			}
			if c.deleteEntry(s, id) || g != nil {
				c.w.Int(deletionDone)
			} else {
				c.w.Int(deletionAbsent)
			}
		}
	}
	return err
}
