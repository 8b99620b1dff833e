package diff

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	"braid/jepsen/rig"
)

// distortions returns replies that each differ from the given one in a single way.
func distortions(reply rig.Reply) []rig.Reply {
	kind, isNil, text, longer := reply, reply, reply, reply
	kind.Kind = rig.Push
	isNil.Nil = !reply.Nil
	text.Text += "x"
	longer.Items = append(slices.Clone(reply.Items), rig.Reply{Kind: rig.Integer, Text: "0"})
	distorted := []rig.Reply{kind, isNil, text, longer, {}}
	for i, item := range reply.Items {
		for _, replacement := range distortions(item) {
			outer := reply
			outer.Items = slices.Clone(reply.Items)
			outer.Items[i] = replacement
			distorted = append(distorted, outer)
		}
	}
	return distorted
}

func TestEveryDistortionOfARecordedReplyIsADifference(t *testing.T) {
	for _, recording := range load(t, recordedCases) {
		for i, step := range recording.Script.Steps() {
			script, want := Script{Units: []Unit{{step}}}, recording.Outcomes[i]
			differs := func(got Outcome) bool {
				return len(Compare(script, []Outcome{want}, []Outcome{got}, RecordedSlack)) > 0
			}
			if differs(want) || !differs(Outcome{Reply: want.Reply, Waited: want.Waited + 1}) {
				t.Fatalf("%v: %v must equal itself, and only at the same moment", step, want)
			}
			for _, got := range distortions(want.Reply) {
				if want.answered() && !differs(Outcome{Reply: got, Waited: want.Waited}) {
					t.Fatalf("%v: %v passes for %v", step, got, want)
				}
			}
		}
	}
}

func TestIdleTimesAreLooseButMarkersAreExact(t *testing.T) {
	args := []string{"XPENDING", "s", "g", "-", "+", "1"}
	pending := func(idleMs int) []Outcome {
		row := []rig.Reply{{Text: "1-0"}, {Text: "amy"}, {Kind: rig.Integer, Text: strconv.Itoa(idleMs)}, {Text: "1"}}
		reply := rig.Reply{Kind: rig.Array, Items: []rig.Reply{{Kind: rig.Array, Items: row}}}
		mask(args, &reply)
		return []Outcome{{Reply: reply}}
	}
	for _, c := range []struct{ want, got, differences int }{{0, 5000, 0}, {0, 3_600_000, 1}, {-1, 0, 1}, {0, -1, 1}} {
		if found := Compare(Script{Units: []Unit{{{Args: args}}}}, pending(c.want), pending(c.got), LiveSlack); len(found) != c.differences {
			t.Errorf("idle %d against %d: %v", c.want, c.got, found)
		}
	}
}

func TestASeedGivesOneScriptWhoseStepsReadBack(t *testing.T) {
	for seed := range uint64(20) {
		script := Generate(seed, Options{})
		if !reflect.DeepEqual(script, Generate(seed, Options{})) {
			t.Fatalf("seed %d gives two scripts", seed)
		}
		for _, step := range script.Steps() {
			step.Optional = false
			if parsed, err := parseStep(step.String()); err != nil || !reflect.DeepEqual(parsed, step) {
				t.Fatalf("%v reads back as %v: %v", step, parsed, err)
			}
		}
	}
}
