//go:build heavy

package clients

import (
	"fmt"
	"strings"
	"testing"
)

// audit compares a loop's output with its drained stream, given as values by ID. A plain client
// never loses its socket. A cluster client does, once, and may then send a write again by itself.
func audit(output string, entries map[string]string, plain bool) error {
	told := map[string]map[string]bool{"added": {}, "read": {}, "claimed": {}, "acked": {}}
	for line := range strings.Lines(output) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		id, value, _ := strings.Cut(rest, " ")
		switch {
		case verb == "error" && plain && !strings.Contains(rest, "outcome unknown"):
			return fmt.Errorf("the proxy port let an error through: %s", rest)
		case told[verb] == nil: // an error, or the library's own log
			continue
		case entries[id] == "" || verb == "added" && entries[id] != value:
			return fmt.Errorf("%s %s, but the stream has %q there", verb, rest, entries[id])
		case verb == "read" && told["read"][id]:
			return fmt.Errorf("%s was read twice", id)
		case verb != "acked" && told["acked"][id]:
			return fmt.Errorf("%s was %s after its acknowledgement", id, verb)
		}
		told[verb][id] = true
	}
	values := map[string]bool{}
	for id, value := range entries {
		if !told["read"][id] && !told["claimed"][id] {
			return fmt.Errorf("%s reached no consumer", id)
		}
		values[value] = true
	}
	if repeats := len(entries) - len(values); repeats > 1 || repeats > 0 && plain {
		return fmt.Errorf("%d values are in the stream twice", repeats)
	}
	return nil
}

func TestAuditFindsEachFault(t *testing.T) {
	const good = "added 1-1 0\nerror ERR outcome unknown\nread 1-1\nclaimed 1-1\n"
	one, repeated := map[string]string{"1-1": "0"}, map[string]string{"1-1": "0", "1-2": "0"}
	must(t, audit(good, one, true))
	must(t, audit(good+"read 1-2\n", repeated, false))
	for fault, err := range map[string]error{
		"lost entry":           audit(good, nil, true),
		"changed entry":        audit(good, map[string]string{"1-1": "9"}, true),
		"skipped entry":        audit(good, map[string]string{"1-1": "0", "1-2": "1"}, true),
		"duplicate":            audit(good+"read 1-2\n", repeated, true),
		"second delivery":      audit(good+"read 1-1\n", one, true),
		"lost acknowledgement": audit(good+"acked 1-1\nclaimed 1-1\n", one, true),
		"needless error":       audit(good+"error CLUSTERDOWN\n", one, true),
	} {
		if err == nil {
			t.Errorf("%s was not found", fault)
		}
	}
}
