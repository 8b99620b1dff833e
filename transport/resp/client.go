package resp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
)

const maxLabelBytes = 1024

// profile is what CLIENT LIST shows of a connection. Others see a copy, made at the end of each turn.
type profile struct {
	name, libName, libVersion string

	proto    reply.Proto
	tracking tracking
	noTouch  bool
	last     *engine.Command
	commands int64

	// Filled in by publish:
	queued, watched int
	activeAt        time.Duration // since the connection opened
}

func (c *conn) publish() {
	c.queued, c.watched, c.activeAt = -1, len(c.transaction.watches), time.Since(c.opened)
	if c.transaction.open {
		c.queued = len(c.transaction.members)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.server.stats.commands.Add(c.commands - c.published.commands)
	c.published = c.profile
}

// describe returns the connection's line of CLIENT LIST. Any goroutine may call it.
func (c *conn) describe() string {
	c.mu.Lock()
	p, blocked := c.published, c.waiting != nil
	c.mu.Unlock()
	var flags []byte
	for i, set := range []bool{p.queued >= 0, blocked, p.tracking.on, c.activity.spared.Load(), p.noTouch} {
		if set {
			flags = append(flags, "xbteT"[i])
		}
	}
	last, age := "NULL", time.Since(c.opened)
	if p.last != nil {
		last = p.last.Name
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=0 sub=0 psub=0 ssub=0 multi=%d watch=%d omem=%d tot-mem=%d "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), p.name, age/time.Second, (age-p.activeAt)/time.Second, cmp.Or(string(flags), "N"),
		p.queued, p.watched, c.out.size.Load(), c.account.held.Load()+idleInputBytes,
		last, defaultUser, p.tracking.redirect(), p.proto, p.libName, p.libVersion, c.activity.bytesIn.Load(), c.activity.bytesOut.Load(), p.commands)
}

// checkLabel keeps what a client calls itself from forging fields or lines of CLIENT LIST.
func checkLabel(what, label []byte) error {
	switch {
	case slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }):
		return errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	case len(label) > maxLabelBytes:
		return errorf("ERR %s cannot be longer than 1024 bytes.", what)
	}
	return nil
}

func (c *conn) clientID(w *reply.Writer, _ [][]byte) error {
	w.Int(c.id)
	return nil
}

func (c *conn) clientGetName(w *reply.Writer, _ [][]byte) error {
	if c.name == "" {
		w.Nil()
	} else {
		w.BulkString(c.name)
	}
	return nil
}

func (c *conn) clientSetName(w *reply.Writer, args [][]byte) error {
	return setLabel(w, &c.name, []byte("Client names"), args[2])
}

func (c *conn) clientSetInfo(w *reply.Writer, args [][]byte) error {
	switch {
	case is(args[2], "lib-name"):
		return setLabel(w, &c.libName, args[2], args[3])
	case is(args[2], "lib-ver"):
		return setLabel(w, &c.libVersion, args[2], args[3])
	}
	return errorf("ERR Unrecognized option '%s'", args[2])
}

func setLabel(w *reply.Writer, field *string, what, label []byte) error {
	if err := checkLabel(what, label); err != nil {
		return err
	}
	*field = string(label)
	w.OK()
	return nil
}

func (c *conn) clientNoEvict(w *reply.Writer, args [][]byte) error {
	on, err := choice(args[2], "on", "off")
	if err == nil {
		c.activity.spared.Store(on)
		w.OK()
	}
	return err
}

func (c *conn) clientNoTouch(w *reply.Writer, args [][]byte) error {
	on, err := choice(args[2], "on", "off")
	if err == nil {
		c.noTouch = on
		w.OK()
	}
	return err
}

func (c *conn) clientInfo(w *reply.Writer, _ [][]byte) error {
	c.publish()
	w.Text(c.describe())
	return nil
}

// isOurType reports whether a client type is that of this server's clients. No client here is a replica or a subscriber.
func isOurType(name []byte) (bool, error) {
	if !slices.ContainsFunc([]string{"normal", "master", "replica", "slave", "pubsub"}, func(known string) bool { return is(name, known) }) {
		return false, errorf("ERR Unknown client type '%s'", name)
	}
	return is(name, "normal"), nil
}

func (s *Server) connection(id int64) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clients[id]; c != nil && c.ctx.Err() == nil {
		return c
	}
	return nil
}

func (c *conn) clientList(w *reply.Writer, args [][]byte) error {
	var listed []*conn
	everyone := len(args) == 2
	switch {
	case everyone:
	case len(args) == 4 && is(args[2], "type"):
		var err error
		if everyone, err = isOurType(args[3]); err != nil {
			return err
		}
	case len(args) > 3 && is(args[2], "id"):
		if len(args)-3 > maxClients {
			return replyError("ERR CLIENT LIST is limited to 10000 IDs")
		}
		for _, arg := range args[3:] {
			id, ok := engine.ParseInt(arg)
			if !ok {
				return replyError("ERR Invalid client ID")
			}
			if other := c.server.connection(id); other != nil {
				listed = append(listed, other)
			}
		}
	default:
		return errSyntax
	}
	if everyone {
		listed = c.server.connections()
		slices.SortFunc(listed, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	}
	c.publish()
	var text strings.Builder
	for _, other := range listed {
		text.WriteString(other.describe())
	}
	w.Text(text.String())
	return nil
}

// killFilter is the options of CLIENT KILL. A zero field matches every connection.
type killFilter struct {
	id            int64
	remote, local []byte
	minAgeSeconds int64
	otherType     bool
	includeSelf   bool
}

func (f *killFilter) parse(name, value []byte) (err error) {
	number, isNumber := engine.ParseInt(value)
	switch {
	case is(name, "id"):
		if f.id = number; number < 1 {
			return replyError("ERR client-id should be greater than 0")
		}
	case is(name, "maxage"):
		if !isNumber {
			return replyError("ERR maxage is not an integer or out of range")
		}
		if f.minAgeSeconds = number; number < 1 {
			return replyError("ERR maxage should be greater than 0")
		}
	case is(name, "addr"):
		f.remote = value
	case is(name, "laddr"):
		f.local = value
	case is(name, "user"):
		if string(value) != defaultUser {
			return errorf("ERR No such user '%s'", value)
		}
	case is(name, "type"):
		ours, err := isOurType(value)
		f.otherType = !ours
		return err
	case is(name, "skipme"):
		f.includeSelf, err = choice(value, "no", "yes")
	default:
		return errSyntax
	}
	return err
}

func (f *killFilter) matches(c *conn) bool {
	return !f.otherType && (f.id == 0 || f.id == c.id) && int64(time.Since(c.opened).Seconds()) >= f.minAgeSeconds &&
		(f.remote == nil || string(f.remote) == c.socket.RemoteAddr().String()) &&
		(f.local == nil || string(f.local) == c.socket.LocalAddr().String())
}

func (c *conn) clientKill(w *reply.Writer, args [][]byte) (err error) {
	var filter killFilter
	byAddress := len(args) == 3
	if byAddress {
		filter = killFilter{remote: args[2], includeSelf: true}
	}
	for rest := args[2:]; !byAddress && len(rest) > 0; rest = rest[2:] {
		if len(rest) == 1 {
			return errSyntax
		}
		if err := filter.parse(rest[0], rest[1]); err != nil {
			return err
		}
	}
	var killed int64
	for _, other := range c.server.connections() {
		if !filter.matches(other) || other == c && !filter.includeSelf {
			continue
		}
		if killed++; other == c {
			err = errHangUp
		} else {
			other.kill()
		}
	}
	switch {
	case !byAddress:
		w.Int(killed)
	case killed == 0:
		return replyError("ERR No such client")
	default:
		w.OK()
	}
	return err
}

func (c *conn) clientUnblock(w *reply.Writer, args [][]byte) error {
	cause := cluster.ErrNothing
	switch {
	case len(args) > 4:
		return subcommandSyntax("CLIENT", args)
	case len(args) == 3 || is(args[3], "timeout"):
	case is(args[3], "error"):
		cause = errUnblocked
	default:
		return replyError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, ok := engine.ParseInt(args[2])
	if !ok {
		return errNotInteger
	}
	var unblocked int64
	if other := c.server.connection(id); other != nil && other.unblock(cause) {
		unblocked = 1
	}
	w.Int(unblocked)
	return nil
}
