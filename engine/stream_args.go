package engine

import (
	"math"

	"braid/engine/stream"
)

const errInvalidID replyError = "ERR Invalid stream ID specified as stream command argument"

// idArg reads an entry's ID. A missing sequence number is 0.
func idArg(arg []byte) (stream.ID, error) {
	id, form := stream.ParseID(arg)
	if form != stream.Whole && form != stream.MsOnly {
		return stream.ID{}, errInvalidID
	}
	return id, nil
}

// appendIDs reads IDs, all of which must be valid.
func appendIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := idArg(arg)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// usualBatch is how many IDs or rows a command handles without allocating.
const usualBatch = 128

// positionArg is idArg, and also takes - and +.
func positionArg(arg []byte) (stream.ID, error) {
	switch {
	case stream.IsSymbol(arg, '-'):
		return stream.ID{}, nil
	case stream.IsSymbol(arg, '+'):
		return stream.MaxID, nil
	}
	return idArg(arg)
}

// boundArg reads one end of a range, which a leading ( makes exclusive.
func boundArg(arg []byte, missingSeq uint64) (id stream.ID, exclusive bool, err error) {
	parse := positionArg
	if exclusive = len(arg) > 1 && arg[0] == '('; exclusive {
		arg, parse = arg[1:], idArg
	}
	if id, form := stream.ParseID(arg); form == stream.MsOnly {
		return stream.ID{Ms: id.Ms, Seq: missingSeq}, exclusive, nil
	}
	id, err = parse(arg)
	return id, exclusive, err
}

// startArg returns the first ID of a range.
func startArg(arg []byte) (stream.ID, error) {
	id, exclusive, err := boundArg(arg, 0)
	if err != nil || !exclusive {
		return id, err
	}
	if id, ok := id.Next(); ok {
		return id, nil
	}
	return id, replyError("ERR invalid start ID for the interval")
}

// rangeArgs returns the first and last IDs of a range.
func rangeArgs(start, end []byte) (from, to stream.ID, err error) {
	if from, err = startArg(start); err != nil {
		return from, to, err
	}
	to, exclusive, err := boundArg(end, math.MaxUint64)
	if err != nil || !exclusive {
		return from, to, err
	}
	if to, ok := to.Previous(); ok {
		return from, to, nil
	}
	return from, to, replyError("ERR invalid end ID for the interval")
}

// intArgOr is intArg with an error of the caller's.
func intArgOr(arg []byte, invalid replyError) (int64, error) {
	if n, ok := parseInt(arg); ok {
		return n, nil
	}
	return 0, invalid
}

// countArg reads an integer that must not be negative.
func countArg(arg []byte, negative replyError) (int64, error) {
	n, err := intArg(arg)
	if err == nil && n < 0 {
		err = negative
	}
	return n, err
}

// referencesArg reads KEEPREF, DELREF or ACKED.
func referencesArg(arg []byte) (stream.References, bool) {
	switch {
	case is(arg, "delref"):
		return stream.DeleteReferences, true
	case is(arg, "acked"):
		return stream.OnlyAcknowledged, true
	}
	return stream.KeepReferences, is(arg, "keepref")
}

// inText is a name as it appears in an error.
func inText(name []byte) []byte { return quotable(name, len(name)) }

func (c *call) badSubcommand(command string) error {
	return errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", quotable(c.args[1], maxQuotedBytes), command)
}
