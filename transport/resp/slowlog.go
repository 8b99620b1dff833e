package resp

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"braid/engine"
	"braid/engine/reply"
)

// What an entry of the slow log keeps of a command.
const (
	maxSlowArgs     = 32
	maxSlowArgBytes = 128
)

// maxSlowEntries holds the slow log to a small part of the least memory budget.
const maxSlowEntries = 4096

const redacted = "(redacted)"

// slowLog holds the latest laps that took long.
type slowLog struct {
	slowerThanMicros atomic.Int64 // -1: none

	mu      sync.Mutex
	maxLen  int
	nextID  int64
	entries []slowEntry // oldest first
}

type slowEntry struct {
	id         int64
	at         time.Time
	took       time.Duration
	args       []string
	addr, name string
}

func newSlowLog() *slowLog {
	l := &slowLog{maxLen: 128}
	l.slowerThanMicros.Store(10_000)
	return l
}

func (l *slowLog) wants(took time.Duration) bool {
	least := l.slowerThanMicros.Load()
	return least >= 0 && took.Microseconds() >= least
}

func (l *slowLog) add(e slowEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.id, l.nextID = l.nextID, l.nextID+1
	l.entries = append(l.entries, e)
	l.keep(l.maxLen)
}

func (l *slowLog) keep(newest int) {
	dropped := max(len(l.entries)-newest, 0)
	clear(l.entries[:dropped])
	l.entries = l.entries[dropped:]
}

// nodeSetting is an option of CONFIG SET that belongs to one node, until it stops.
type nodeSetting struct {
	name     string
	min, max int64
	get      func(*slowLog) int64
	set      func(*slowLog, int64)
}

// These are used under the slow log's lock.
var nodeSettings = []nodeSetting{
	{"slowlog-log-slower-than", -1, math.MaxInt64,
		func(l *slowLog) int64 { return l.slowerThanMicros.Load() },
		func(l *slowLog, n int64) { l.slowerThanMicros.Store(n) }},
	{"slowlog-max-len", 0, maxSlowEntries,
		func(l *slowLog) int64 { return int64(l.maxLen) },
		func(l *slowLog, n int64) { l.maxLen = int(n); l.keep(l.maxLen) }},
}

func findNodeSetting(name []byte) *nodeSetting {
	if i := slices.IndexFunc(nodeSettings, func(s nodeSetting) bool { return is(name, s.name) }); i >= 0 {
		return &nodeSettings[i]
	}
	return nil
}

func (s *nodeSetting) parse(value []byte) (int64, error) {
	problem := "couldn't be parsed into an integer"
	if n, ok := engine.ParseInt(value); ok {
		if s.min <= n && n <= s.max {
			return n, nil
		}
		problem = fmt.Sprintf("must be between %d and %d inclusive", s.min, s.max)
	}
	return 0, errorf(configSetFailed+"argument "+problem, []byte(s.name))
}

func (l *slowLog) settings() (settings []setting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range nodeSettings {
		settings = append(settings, setting{s.name, fmt.Sprint(s.get(l))})
	}
	return settings
}

// configure carries out the node's part of a CONFIG SET that has been checked.
func (l *slowLog) configure(args [][]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pair := range slices.Chunk(args[2:], 2) {
		if s := findNodeSetting(pair[0]); s != nil {
			n, _ := s.parse(pair[1])
			s.set(l, n)
		}
	}
}

// suspect is the command that stands for a lap in the slow log: the one most
// likely to have made it slow. It is a copy, cut short and without secrets.
type suspect struct {
	weight int
	count  int    // of the command's arguments
	sizes  []int  // of those that are kept
	text   []byte // the start of each
}

func (s *suspect) consider(command *engine.Command, args [][]byte) {
	const onShard, notFast = 1 << 30, 1 << 29 // beyond any number of arguments
	weight := len(args)
	if command.Flags&engine.Connection == 0 {
		weight += onShard
	}
	if command.Flags&engine.Fast == 0 {
		weight += notFast
	}
	if weight <= s.weight {
		return
	}
	s.weight, s.count, s.sizes, s.text = weight, len(args), s.sizes[:0], s.text[:0]
	for i, arg := range args[:min(len(args), maxSlowArgs)] {
		if command.Flags&engine.Connection != 0 && maybeSecret(command, args, i) {
			arg = []byte(redacted)
		}
		s.sizes, s.text = append(s.sizes, len(arg)), append(s.text, arg[:min(len(arg), maxSlowArgBytes)]...)
	}
}

// maybeSecret allows for a malformed command, which may have the password anywhere.
func maybeSecret(command *engine.Command, args [][]byte, i int) bool {
	switch command.Name {
	case "auth":
		return i > 0
	case "hello":
		isVersion := i == 1 && (is(args[i], "2") || is(args[i], "3"))
		return i > 0 && !isVersion && (i != 2 || !is(args[i], "auth"))
	case "config|set":
		known := func(name []byte) bool { return engine.IsSetting(name) || findNodeSetting(name) != nil }
		return i > 2 && !known(args[i-i%2])
	}
	return false
}

func (s *suspect) args() []string {
	args, text := make([]string, len(s.sizes)), s.text
	for i, size := range s.sizes {
		kept := min(size, maxSlowArgBytes)
		if args[i], text = string(text[:kept]), text[kept:]; size > kept {
			args[i] += fmt.Sprintf("... (%d more bytes)", size-kept)
		}
	}
	if last := len(args) - 1; s.count > len(args) {
		args[last] = fmt.Sprintf("... (%d more arguments)", s.count-last)
	}
	return args
}

func (c *conn) slowLogGet(w *reply.Writer, args [][]byte) error {
	count, ok := int64(10), true
	if len(args) > 3 {
		return subcommandSyntax("SLOWLOG", args)
	} else if len(args) == 3 {
		count, ok = engine.ParseInt(args[2])
	}
	if !ok || count < -1 {
		return replyError("ERR count should be greater than or equal to -1")
	}
	l := c.server.slowLog
	l.mu.Lock()
	defer l.mu.Unlock()
	if count == -1 || count > int64(len(l.entries)) {
		count = int64(len(l.entries))
	}
	w.Array(int(count))
	for _, e := range slices.Backward(l.entries[len(l.entries)-int(count):]) {
		w.Array(6)
		w.Int(e.id)
		w.Int(e.at.Unix())
		w.Int(e.took.Microseconds())
		w.Array(len(e.args))
		for _, arg := range e.args {
			w.BulkString(arg)
		}
		w.BulkString(e.addr)
		w.BulkString(e.name)
	}
	return nil
}

func (c *conn) slowLogLen(w *reply.Writer, _ [][]byte) error {
	l := c.server.slowLog
	l.mu.Lock()
	defer l.mu.Unlock()
	w.Int(int64(len(l.entries)))
	return nil
}

func (c *conn) slowLogReset(w *reply.Writer, _ [][]byte) error {
	l := c.server.slowLog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(0)
	w.OK()
	return nil
}
