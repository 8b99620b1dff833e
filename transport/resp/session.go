package resp

import (
	"crypto/sha256"
	"crypto/subtle"
	"math"
	"strconv"
	"time"

	"braid/engine"
	"braid/engine/reply"
)

// redisVersion is the release whose behaviour Braid has. Clients pick features by it.
const redisVersion = "8.8.0"

const defaultUser = "default"

func (c *conn) mode() string {
	if c.isProxy() {
		return "standalone"
	}
	return "cluster"
}

// ping serves ECHO too.
func (c *conn) ping(w *reply.Writer, args [][]byte) error {
	switch len(args) {
	case 1:
		w.Simple("PONG")
	case 2:
		w.Bulk(args[1])
	default:
		return replyError("ERR wrong number of arguments for 'ping' command")
	}
	return nil
}

func (c *conn) logIn(user, password []byte) error {
	// Hashes have one length, so the comparison reveals nothing of the password's.
	given, wanted := sha256.Sum256(password), c.server.password
	matches := wanted == nil || subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
	if !matches || string(user) != defaultUser {
		return replyError("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.authenticated = true
	return nil
}

func (c *conn) auth(w *reply.Writer, args [][]byte) error {
	user := []byte(defaultUser)
	switch {
	case len(args) > 3:
		return errSyntax
	case len(args) == 3:
		user = args[1]
	case c.server.password == nil:
		return replyError("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	if err := c.logIn(user, args[len(args)-1]); err != nil {
		return err
	}
	w.OK()
	return nil
}

func (c *conn) hello(w *reply.Writer, args [][]byte) error {
	proto := c.proto
	if len(args) > 1 {
		version, ok := engine.ParseInt(args[1])
		if !ok {
			return replyError("ERR Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return replyError("NOPROTO unsupported protocol version")
		}
		proto = reply.Proto(version)
	}
	var credentials [][]byte
	name := c.name
	for rest := args[min(2, len(args)):]; len(rest) > 0; {
		switch {
		case is(rest[0], "auth") && len(rest) >= 3:
			credentials, rest = rest[1:3], rest[3:]
		case is(rest[0], "setname") && len(rest) >= 2:
			if err := checkLabel([]byte("Client names"), rest[1]); err != nil {
				return err
			}
			name, rest = string(rest[1]), rest[2:]
		default:
			return errorf("ERR Syntax error in HELLO option '%s'", rest[0])
		}
	}
	if credentials != nil {
		if err := c.logIn(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if !c.authenticated {
		return replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	c.name, c.proto = name, proto
	w.Reset(proto)
	w.Map(7)
	textField(w, "server", "redis")
	textField(w, "version", redisVersion)
	intField(w, "proto", int64(proto))
	intField(w, "id", c.id)
	textField(w, "mode", c.mode())
	textField(w, "role", "master")
	w.BulkString("modules")
	w.Array(0)
	return nil
}

func textField(w *reply.Writer, name, value string) {
	w.BulkString(name)
	w.BulkString(value)
}

func intField(w *reply.Writer, name string, value int64) {
	w.BulkString(name)
	w.Int(value)
}

func (c *conn) quit(w *reply.Writer, _ [][]byte) error {
	w.OK()
	return errHangUp
}

func (c *conn) reset(w *reply.Writer, _ [][]byte) error {
	c.endTransaction()
	c.name, c.proto, c.tracking, c.noTouch = "", reply.RESP2, tracking{}, false
	c.activity.spared.Store(false)
	c.authenticated = c.server.password == nil
	w.Reset(c.proto)
	w.Simple("RESET")
	return nil
}

func (c *conn) selectDatabase(w *reply.Writer, args [][]byte) error {
	switch index, ok := engine.ParseInt(args[1]); {
	case !ok:
		return errNotInteger
	case index < math.MinInt32 || index > math.MaxInt32:
		return replyError("ERR value is out of range, value must between -2147483648 and 2147483647")
	case index != 0 && c.isProxy():
		return replyError("ERR DB index is out of range")
	case index != 0:
		return replyError("ERR SELECT is not allowed in cluster mode")
	}
	w.OK()
	return nil
}

func tellTime(_ *conn, w *reply.Writer, _ [][]byte) error {
	now := time.Now()
	w.Array(2)
	w.BulkString(strconv.FormatInt(now.Unix(), 10))
	w.BulkString(strconv.Itoa(now.Nanosecond() / 1000))
	return nil
}

func functionFlush(_ *conn, w *reply.Writer, args [][]byte) error {
	switch {
	case len(args) > 3:
		return subcommandSyntax("FUNCTION", args)
	case len(args) == 3 && !is(args[2], "sync") && !is(args[2], "async"):
		return replyError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	w.OK()
	return nil
}
