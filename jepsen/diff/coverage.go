package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"braid/jepsen/rig"
)

// Coverage counts what the compared commands did in Redis. The zero value is empty.
type Coverage struct {
	Commands int
	byName   map[string]*tally
	states   map[string]int
}

type tally struct {
	// useful counts the successes whose reply is not nil, empty or 0.
	useful, empty, failed int
	options               map[string]int
}

// The states that are hard to reach by chance.
const (
	longStream      = "stream of over 300 entries"
	wideStream      = "stream of over 100 KiB"
	longPendingList = "over 200 pending entries"
	releasedRows    = "released pending entries"
	unknownLag      = "unknown lag"
	deletedPending  = "pending entry that was deleted"
	claimedByRead   = "entry claimed by XREADGROUP"
	duplicateAdd    = "duplicate XADD"
	wholeNodeTrim   = "approximate trim of a full node"
	trippedWatch    = "tripped WATCH"
	wokenReader     = "reader woken with entries"
	failedReader    = "reader woken with an error"
)

var states = []string{
	longStream, wideStream, longPendingList, releasedRows, unknownLag, deletedPending, claimedByRead, duplicateAdd,
	wholeNodeTrim, trippedWatch, wokenReader, failedReader,
}

// Add counts a script's commands.
func (c *Coverage) Add(r Recording) {
	if c.byName == nil {
		c.byName, c.states = map[string]*tally{}, map[string]int{}
		for name, options := range Vocabulary() {
			c.byName[name] = &tally{options: map[string]int{}}
			for _, option := range options {
				c.byName[name].options[option] = 0
			}
		}
	}
	c.Commands += len(r.Outcomes)
	eachExecuted(r.Script.Steps(), r.Outcomes, func(args []string, reply *rig.Reply) {
		if t := c.byName[name(args)]; t != nil {
			t.add(args, reply)
			c.noteStates(args, reply)
		}
	})
	for _, outcome := range r.Outcomes {
		c.note(wokenReader, outcome.Waited > 0 && len(outcome.Reply.Items) > 0)
		c.note(failedReader, outcome.Waited > 0 && outcome.Reply.Err() != nil)
	}
}

// Vocabulary returns each command that generated scripts must exercise, with its options.
func Vocabulary() map[string][]string {
	names := map[string][]string{
		"MULTI": nil, "EXEC": nil, "DISCARD": nil, "WATCH": nil, "UNWATCH": nil, "RESET": nil, "HELLO": {"SETNAME"},
		"CLIENT SETNAME": nil, "CLIENT TRACKING": {"ON", "OFF", "OPTIN", "OPTOUT", "NOLOOP"}, "CLIENT UNBLOCK": {"TIMEOUT", "ERROR"},
	}
	for _, c := range vocabulary() {
		names[c.name] = strings.Fields(c.options)
	}
	delete(names, unknownCommand)
	return names
}

func (t *tally) add(args []string, reply *rig.Reply) {
	switch {
	case reply.Err() != nil:
		t.failed++
		return
	case len(reply.Items) == 0 && (reply.Text == "" || reply.Text == "0"):
		t.empty++
	default:
		t.useful++
	}
	for option := range t.options {
		if hasWord(args[1:], option) {
			t.options[option]++
		}
	}
}

func (c *Coverage) note(state string, reached bool) {
	if reached {
		c.states[state]++
	}
}

func (c *Coverage) noteStates(args []string, reply *rig.Reply) {
	switch name(args) {
	case "XINFO STREAM":
		c.note(longStream, reply.Field("length").Int() > 300)
		c.note(wideStream, textBytes(reply.Field("entries")) > 100<<10)
		c.note(duplicateAdd, reply.Field("iids-duplicates").Int() > 0)
		for _, group := range reply.Field("groups").Items {
			c.note(longPendingList, group.Field("pel-count").Int() > 200)
			c.note(releasedRows, group.Field("nacked-count").Int() > 0)
			c.note(unknownLag, group.Field("lag").Nil)
		}
	case "XREADGROUP":
		for _, entries := range entryLists(reply) {
			c.note(deletedPending, slices.ContainsFunc(entries.Items, func(entry rig.Reply) bool { return item(&entry, 1).Nil }))
			c.note(claimedByRead, item(item(entries, 0), 3).Int() > 0)
		}
	case "XTRIM":
		c.note(wholeNodeTrim, slices.Contains(args, "~") && reply.Int() > 50)
	case "EXEC":
		c.note(trippedWatch, reply.Nil)
	}
}

func textBytes(reply rig.Reply) int {
	bytes := len(reply.Text)
	for _, item := range reply.Items {
		bytes += textBytes(item)
	}
	return bytes
}

// Gaps lists each command that was useful, or failed, fewer than least times, and each option or state seen as seldom.
func (c *Coverage) Gaps(least int) []string {
	var gaps []string
	check := func(what string, count int) {
		if count < least {
			gaps = append(gaps, fmt.Sprintf("%s: %d", what, count))
		}
	}
	for name, t := range c.byName {
		check(name+" useful", t.useful)
		check(name+" failed", t.failed)
		for option, count := range t.options {
			check(name+" with "+option, count)
		}
	}
	for _, state := range states {
		check(state, c.states[state])
	}
	slices.Sort(gaps)
	return gaps
}

func (c *Coverage) String() string {
	lines := []string{fmt.Sprintf("%-34s %8s %8s %8s", "command", "useful", "empty", "failed")}
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		t := c.byName[name]
		lines = append(lines, fmt.Sprintf("%-34s %8d %8d %8d", name, t.useful, t.empty, t.failed))
	}
	for _, state := range states {
		lines = append(lines, fmt.Sprintf("%-34s %8d", state, c.states[state]))
	}
	return strings.Join(lines, "\n")
}
