package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"braid/jepsen/rig"
)

// Rule strikes a node's file operations. Pattern is a regular expression, matched against the
// operation, a space, and the path within the data directory: "sync shard-1/raft/7.seg". The
// operations are create, write, sync, syncdir, rename, link, remove, mkdir and read. The files of
// bbolt are out of reach.
type Rule struct {
	Pattern string
	Skip    int // matches to let pass first
	Effect  Effect
	Delay   time.Duration // for Slow
}

// Effect is what a Rule does, just before the operation.
type Effect string

// Crash and Fail strike once; the others, until they are lifted.
const (
	Crash Effect = "crash" // SIGKILL
	Fail  Effect = "fail"  // EIO; a failed sync marks its pages clean, as Linux does
	Hang  Effect = "hang"
	Slow  Effect = "slow"
	Lie   Effect = "lie" // a sync succeeds and stores nothing, which no server can survive

	noSpace Effect = "no space"
)

// plan is the file that cmd/braid/faults reads, and documents.
type plan struct {
	Version, Serial   int
	DataDir, Resolver string
	ClockOffset       time.Duration
	Space             *space
	Rules             []numberedRule
}

type numberedRule struct {
	ID int
	Rule
}

type space struct {
	ID        int
	FreeBytes int64
}

// hooks controls the disk and the clock inside one node.
type hooks struct {
	node *Node
	dir  string
	plan plan
	// met holds the effects, by ID, that have been in the plan during the latest process.
	met map[int]Effect
}

func newHooks(n *Node) (*hooks, error) {
	h := &hooks{
		node: n, dir: n.Dir + ".faults", met: map[int]Effect{},
		plan: plan{Version: 1, DataDir: n.Dir, Resolver: n.cluster.DNS.Address()},
	}
	n.Env = append(n.Env, "BRAID_FAULTS="+h.dir)
	if err := os.Mkdir(h.dir, 0o700); err != nil {
		return nil, err
	}
	return h, h.change(func(*plan) {})
}

// nextID is an ID that no rule has had, if used in the next change.
func (h *hooks) nextID() int { return h.plan.Serial + 1 }

// change publishes an edited plan, and does not wait for the node to read it.
func (h *hooks) change(edit func(*plan)) error {
	edit(&h.plan)
	h.plan.Serial++
	maps.Copy(h.met, h.planned())
	text, err := json.Marshal(h.plan)
	draft := filepath.Join(h.dir, "plan.draft")
	return errors.Join(err, os.WriteFile(draft, text, 0o600), os.Rename(draft, filepath.Join(h.dir, "plan.json")))
}

func (h *hooks) planned() map[int]Effect {
	effects := map[int]Effect{}
	for _, rule := range h.plan.Rules {
		effects[rule.ID] = rule.Effect
	}
	if h.plan.Space != nil {
		effects[h.plan.Space.ID] = noSpace
	}
	return effects
}

func (h *hooks) newProcess() { h.met = h.planned() }

// await waits until the plan is in force, unless the node is in no state to read it.
func (h *hooks) await() error {
	return rig.Eventually(rig.Patience, func() error {
		applied, _ := os.ReadFile(filepath.Join(h.dir, "applied")) // absent at first
		if h.node.Running() && h.node.pauses == 0 && string(applied) != strconv.Itoa(h.plan.Serial) {
			return fmt.Errorf("%s does not read its fault plan: was it built with the tag \"faults\"?", h.node.Name)
		}
		return nil
	})
}

// fired returns the operation that a rule struck first, or nothing.
func (h *hooks) fired(id int) string {
	lines, _ := os.ReadFile(filepath.Join(h.dir, "fired")) // absent at first
	for line := range strings.Lines(string(lines)) {
		if operation, found := strings.CutPrefix(line, strconv.Itoa(id)+" "); found {
			return strings.TrimSpace(operation)
		}
	}
	return ""
}

// struckProcess reports whether one of the effects can have struck the latest process.
func (h *hooks) struckProcess(effects ...Effect) bool {
	for id, effect := range h.met {
		if slices.Contains(effects, effect) && h.fired(id) != "" {
			return true
		}
	}
	return false
}

func (h *hooks) writeBack() error { return os.RemoveAll(filepath.Join(h.dir, "unsynced")) }

// cutPower undoes what a stopped node had not synced. how is "drop" or "tear:SEED".
func (h *hooks) cutPower(how string) (string, error) {
	cut := exec.Command(h.node.Binary)
	cut.Env = []string{"BRAID_FAULTS=" + h.dir, "BRAID_POWER_CUT=" + how}
	output, err := cut.CombinedOutput()
	var loss struct{ Bytes, Names int }
	if err = errors.Join(err, json.Unmarshal(output, &loss)); err != nil {
		return "", fmt.Errorf("cutting the power of %s: %w: %s", h.node.Name, err, output)
	}
	return fmt.Sprintf("%s lost %d bytes and %d names", h.node.Name, loss.Bytes, loss.Names), nil
}
