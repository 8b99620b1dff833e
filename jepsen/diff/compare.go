package diff

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"braid/jepsen/rig"
)

// Slack is how far apart two values that were read off a clock may be.
type Slack int64

const (
	// LiveSlack is ten minutes, in milliseconds. Generated idle times and deadlines differ by an hour or more.
	LiveSlack Slack = 600_000
	// RecordedSlack accepts any time, since a recording can be of any age.
	RecordedSlack Slack = math.MaxInt64
)

// Difference is a step that the two servers treated differently.
type Difference struct {
	Script    Script
	Step      int
	Want, Got Outcome
	// Where is the first part of the reply that differs.
	Where string
	// Signature is the same for differences that probably have one cause.
	Signature string
	// Err is why the script stopped early, if it did.
	Err error
}

// Compare returns the differences in the order in which they happened. It stops at the first after which the
// servers' states may differ, which is any but two errors.
func Compare(script Script, want, got []Outcome, slack Slack) []Difference {
	var differences []Difference
	for i, step := range script.Steps() {
		where, gist := firstMismatch(want[i].Reply, got[i].Reply, slack)
		if where == "" && want[i].Waited != got[i].Waited {
			where, gist = ": woken by another step", "wake-up"
		}
		if where != "" {
			differences = append(differences, Difference{
				Script: script, Step: i, Want: want[i], Got: got[i], Where: "reply" + where, Signature: name(step.Args) + " " + gist,
			})
		}
	}
	slices.SortStableFunc(differences, func(a, b Difference) int { return cmp.Compare(a.lastStep(), b.lastStep()) })
	for i, d := range differences {
		if d.Want.Reply.Err() == nil || d.Got.Reply.Err() == nil {
			return differences[:i+1]
		}
	}
	return differences
}

// lastStep is the last step that was sent before the difference showed.
func (d Difference) lastStep() int {
	if d.Want.answered() && d.Got.answered() {
		return d.Step + min(d.Want.Waited, d.Got.Waited)
	}
	return d.Step + max(d.Want.Waited, d.Got.Waited)
}

var (
	fieldName   = regexp.MustCompile(`^[a-z-]{3,}$`)
	particulars = regexp.MustCompile(`'[^']*'|\d+`)
)

// firstMismatch returns the path to a mismatch with both values, and a gist that leaves the values out.
// Both are empty if the replies agree.
func firstMismatch(want, got rig.Reply, slack Slack) (where, gist string) {
	if want.Kind != got.Kind || want.Nil != got.Nil || !sameText(want, got, slack) {
		return fmt.Sprintf(": %s, not %s", brief(want), brief(got)), outline(want) + " / " + outline(got)
	}
	for i := range min(len(want.Items), len(got.Items)) {
		if where, gist = firstMismatch(want.Items[i], got.Items[i], slack); where == "" {
			continue
		}
		if label := item(&want, i-1).Text; i%2 == 1 && fieldName.MatchString(label) {
			return "." + label + where, label + " " + gist
		}
		return "[" + strconv.Itoa(i) + "]" + where, gist
	}
	if len(want.Items) != len(got.Items) {
		return fmt.Sprintf(": %d items, not %d", len(want.Items), len(got.Items)), "length"
	}
	return "", ""
}

func sameText(want, got rig.Reply, slack Slack) bool {
	if want.Kind != rig.Integer || !strings.HasPrefix(want.Text, clockMark) || !strings.HasPrefix(got.Text, clockMark) {
		return want.Text == got.Text
	}
	a, errA := strconv.ParseInt(want.Text[len(clockMark):], 10, 64)
	b, errB := strconv.ParseInt(got.Text[len(clockMark):], 10, 64)
	return errA == nil && errB == nil && Slack(max(a, b)-min(a, b)) <= slack
}

func outline(reply rig.Reply) string {
	switch {
	case reply.Kind == 0:
		return "no reply"
	case reply.Err() != nil:
		return shorten(particulars.ReplaceAllString(reply.Text, "_"), 60)
	case reply.Nil:
		return reply.String()
	default:
		return string(reply.Kind)
	}
}

func brief(reply rig.Reply) string {
	if reply.Kind == 0 {
		return outline(reply)
	}
	return shorten(reply.String(), 400)
}

func shorten(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return text[:maxBytes] + "..."
	}
	return text
}

const maxPrintedSteps = 60

// String is a transcript that can be saved as a case file.
func (d Difference) String() string {
	lines := []string{fmt.Sprintf("# %s, RESP%d: %s", d.Script.Name, d.Script.Protocol, d.Signature)}
	steps := d.Script.Steps()[:d.lastStep()+1]
	first := max(0, d.Step+1-maxPrintedSteps)
	if first > 0 {
		lines = append(lines, fmt.Sprintf("# (%d steps left out)", first))
	}
	for i := first; i < len(steps); i++ {
		lines = append(lines, shorten(steps[i].String(), 2000))
		if i == d.Step {
			lines = append(lines, "#   Redis: "+d.Want.String(), "#   Braid: "+d.Got.String(), "#   "+d.Where)
		}
	}
	if d.Err != nil {
		lines = append(lines, "# "+strings.ReplaceAll(d.Err.Error(), "\n", "; "))
	}
	return strings.Join(lines, "\n")
}

func (o Outcome) String() string {
	if o.Waited > 0 {
		return fmt.Sprintf("%s, %d steps later", brief(o.Reply), o.Waited)
	}
	return brief(o.Reply)
}
