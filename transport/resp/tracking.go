package resp

import (
	"braid/engine"
	"braid/engine/reply"
)

// tracking is a connection's options for client-side caching.
//
// A key may change through any node, and no node knows who has read it. So each
// tracked read is followed at once by the invalidation of its keys, which the
// protocol allows at any time. Clients that insist on tracking work, and keep nothing.
type tracking struct {
	on, optIn, optOut, noLoop bool
	// excepted is CLIENT CACHING: the next command or transaction is the exception to OPTIN or OPTOUT.
	excepted bool
}

func (t tracking) redirect() int64 {
	if t.on {
		return 0
	}
	return -1
}

// spendException ends CLIENT CACHING after a command other than CLIENT, or after a whole transaction.
func (c *conn) spendException() { c.tracking.excepted = c.tracking.excepted && c.transaction.open }

func (c *conn) dispatchTracked(command *engine.Command, args [][]byte) error {
	var read [][]byte
	note := func(command *engine.Command, args [][]byte) {
		if command.Flags&engine.ReadOnly != 0 {
			read = command.Keys(read, args)
		}
	}
	if t := c.tracking; t.optIn == t.excepted && c.proto == reply.RESP3 {
		note(command, args)
		if command.Name == "exec" {
			for _, m := range c.transaction.members {
				note(m.command, m.args)
			}
		}
		read = cloneArgs(read)
	}
	keepsException := is(args[0], "client")
	err := c.report(c.dispatch(command, args))
	if !keepsException {
		c.spendException()
	}
	if err != nil || c.proto != reply.RESP3 {
		return err
	}
	// One message for each key, as Redis sends them.
	for _, key := range read {
		w := c.reply()
		w.Raw([]byte(">2\r\n$10\r\ninvalidate\r\n*1\r\n"))
		w.Bulk(key)
		c.endReply()
	}
	return nil
}

func (c *conn) clientTracking(w *reply.Writer, args [][]byte) error {
	t := tracking{excepted: c.tracking.excepted}
	var unsupported []byte
	for rest := args[3:]; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case is(option, "optin"):
			t.optIn = true
		case is(option, "optout"):
			t.optOut = true
		case is(option, "noloop"):
			t.noLoop = true
		case is(option, "bcast"):
			unsupported = option
		case (is(option, "prefix") || is(option, "redirect")) && len(rest) > 1:
			unsupported, rest = option, rest[1:]
		default:
			return errSyntax
		}
	}
	var err error
	switch t.on, err = choice(args[2], "on", "off"); {
	case err != nil:
		return err
	case !t.on:
		t = tracking{}
	case unsupported != nil:
		return errorf("ERR CLIENT TRACKING does not support %s in Braid", unsupported)
	case t.optIn && t.optOut:
		return replyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case t.optIn && c.tracking.optOut || t.optOut && c.tracking.optIn:
		return replyError("ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then re-enabling it with a different mode.")
	}
	c.tracking = t
	w.OK()
	return nil
}

func (c *conn) clientCaching(w *reply.Writer, args [][]byte) error {
	switch yes, err := choice(args[2], "yes", "no"); {
	case !c.tracking.on:
		return replyError("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case err != nil:
		return err
	case yes && !c.tracking.optIn:
		return replyError("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !c.tracking.optOut:
		return replyError("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	c.tracking.excepted = true
	w.OK()
	return nil
}

func (c *conn) clientGetRedir(w *reply.Writer, _ [][]byte) error {
	w.Int(c.tracking.redirect())
	return nil
}

func (c *conn) clientTrackingInfo(w *reply.Writer, _ [][]byte) error {
	t := c.tracking
	var flags []string
	for i, set := range []bool{t.on, !t.on, t.optIn, t.optIn && t.excepted, t.optOut, t.optOut && t.excepted, t.noLoop} {
		if set {
			flags = append(flags, []string{"on", "off", "optin", "caching-yes", "optout", "caching-no", "noloop"}[i])
		}
	}
	w.Map(3)
	w.BulkString("flags")
	writeSet(w, flags, w.BulkString)
	intField(w, "redirect", t.redirect())
	w.BulkString("prefixes")
	w.Array(0)
	return nil
}
