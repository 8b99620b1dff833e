package engine

// restoreState fences a shard off while a backup is loaded into it, so that
// clients never see a part of one, and nothing that they write is lost if it fails.
type restoreState struct {
	session  int64 // the last restore's, even once it has committed; 0: none
	underway bool
}

const (
	errRestoring replyError = "LOADING A restore is running, or was interrupted: run braid restore again, or FLUSHALL to give it up"
	errOverruled replyError = "ERR this restore was ended by another one, or by FLUSHALL"
)

// encode appends nothing for a shard that no restore has touched, so it must come last.
func (r restoreState) encode(dst []byte) []byte {
	if r.session == 0 {
		return dst
	}
	return appendUints(dst, uint64(r.session), uint64(r.underwayFlag()))
}

func (r *restoreState) decode(d *decoder) {
	if len(*d) > 0 {
		r.session, r.underway = d.int(), d.uint() != 0
	}
}

func (r restoreState) underwayFlag() int64 {
	if r.underway {
		return 1
	}
	return 0
}

// bars reports whether command must be refused for now.
func (r restoreState) bars(command *Command) bool {
	return r.underway && command.Flags&Internal == 0 && command.Name != "flushall" && command.Name != "flushdb"
}

// Restore takes a step of the restore that session, a positive number, names. Every step can be repeated.
//
//   - BEGIN fences the shard if it is empty, or holds only an unfinished restore, which is dropped.
//   - COMMIT lifts the fence.
//   - ABORT drops what the session has loaded and lifts the fence, unless it has committed.
//   - STATE does nothing.
//
// The reply is the shard's state afterwards: first slot, last slot, keys, session, and 1 if it is fenced.
func Restore(step, session []byte) (*Command, [][]byte) {
	return restoreCommand, restoreCommand.with(step, session)
}

func restoreStep(c *call) error {
	session, valid := parseInt(c.args[2])
	if !valid || session <= 0 {
		return replyError("ERR the session must be a positive number")
	}
	switch step, own := c.args[1], c.restore.session == session; {
	case is(step, "begin"):
		if !own && (c.restore.underway || c.totalKeys == 0) {
			c.removeAll()
			c.restore = restoreState{session, true}
		}
	case is(step, "commit"):
		c.restore.underway = c.restore.underway && !own
	case is(step, "abort"):
		if own && c.restore.underway {
			c.removeAll()
			c.restore = restoreState{}
		}
	case !is(step, "state"):
		return errSyntax
	}
	c.replyShardState()
	return nil
}

func (c *call) replyShardState() {
	state := [...]int64{int64(c.owned.First), int64(c.owned.Last), c.totalKeys, c.restore.session, c.restore.underwayFlag()}
	c.w.Array(len(state))
	for _, n := range state {
		c.w.Int(n)
	}
}
