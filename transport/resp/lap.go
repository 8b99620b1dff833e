package resp

import (
	"slices"
	"time"

	"braid/engine"
)

// A lap is the commands that a connection has taken up and not yet answered.
// They are answered together and so share a duration. They are counted here and passed on
// together, so that a command reads no clock and touches nothing shared.
type lap struct {
	tallies []tally
	suspect suspect
}

type tally struct {
	command *engine.Command
	count   uint64
}

// stopwatch is the part of a lap that outlasts a batch.
type stopwatch struct {
	began time.Duration // since the connection opened
	// args are those of the command being dispatched. One that blocks lets go of them.
	args [][]byte
	// committed is set if that command has had the ones before it answered.
	committed bool
}

func (c *conn) startLap() { c.stopwatch.began = time.Since(c.opened) }

func (c *conn) beginCommand(args [][]byte) { c.stopwatch.args, c.stopwatch.committed = args, false }

// endCommand adds a command to the lap once it has been dispatched, which may end the one before.
func (c *conn) endCommand(command *engine.Command) {
	args, b := c.stopwatch.args, c.openBatch()
	if c.stopwatch.args = nil; args == nil {
		// The time that it blocked for was the client's choice.
		c.server.meters.commands[command].count.Add(1)
		c.startLap()
		return
	}
	l := &b.lap
	i := slices.IndexFunc(l.tallies, func(t tally) bool { return t.command == command })
	if i < 0 {
		i, l.tallies = len(l.tallies), append(l.tallies, tally{command: command})
	}
	l.tallies[i].count++
	l.suspect.consider(command, args)
	if c.stopwatch.committed && len(b.runs) == 0 {
		c.endLap() // it has run by itself
	}
}

func (c *conn) endLap() {
	l := &c.batch.lap
	if c.stopwatch.committed = true; len(l.tallies) == 0 {
		return
	}
	began := c.stopwatch.began
	c.startLap()
	took := c.stopwatch.began - began
	for _, t := range l.tallies {
		meter := c.server.meters.commands[t.command]
		meter.count.Add(t.count)
		meter.latency.observe(took, t.count)
	}
	if c.server.slowLog.wants(took) {
		c.server.slowLog.add(slowEntry{at: time.Now(), took: took, args: l.suspect.args(), addr: c.socket.RemoteAddr().String(), name: c.name})
	}
	l.reset()
}

func (l *lap) reset() { l.tallies, l.suspect.weight = l.tallies[:0], 0 }
