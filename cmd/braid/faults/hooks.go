package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// ControlVariable names the control directory.
	ControlVariable = "BRAID_FAULTS"
	// PowerCutVariable, set to "drop" or "tear:SEED", makes the binary cut the power and exit.
	PowerCutVariable = "BRAID_POWER_CUT"

	planVersion      = 1
	planPollInterval = 10 * time.Millisecond
)

// Plan says what goes wrong, from now until the next plan.
type Plan struct {
	Version     int
	Serial      int
	DataDir     string
	Resolver    string // the address of a DNS server to use in place of the system's; read at start only
	ClockOffset time.Duration
	Space       *Space // nil: the real disk's
	Rules       []Rule
}

// Space limits the disk.
type Space struct {
	ID        int   // reported as fired when a write is refused
	FreeBytes int64 // at the moment the hooks first see this ID
}

// Rule strikes file operations. Pattern is matched against the operation, a
// space, and the path within the data directory: "sync shard-1/raft/log/7".
// The operations are create, write, sync, syncdir, rename, link, remove, mkdir
// and read. A rename or link has both paths.
type Rule struct {
	ID      int
	Pattern string
	Skip    int // matches to let pass first
	Effect  Effect
	Delay   time.Duration // for Slow
}

// Effect is what a Rule does, just before the operation.
type Effect string

// Crash and Fail strike once, even across restarts. The others strike for as long
// as their rule is in the plan. Lie makes a file's sync succeed and store nothing.
const (
	Crash Effect = "crash"
	Fail  Effect = "fail"
	Hang  Effect = "hang"
	Slow  Effect = "slow"
	Lie   Effect = "lie"
)

var errLie = errors.New("the disk only pretends")

type armedRule struct {
	Rule
	pattern *regexp.Regexp
	lifted  chan struct{}
	matches atomic.Int64
}

// Hooks carries out the plan in a control directory.
type Hooks struct {
	control  string
	dataDir  string
	resolver string
	unsynced *unsynced
	space    space

	planText    []byte
	clockOffset atomic.Int64
	rules       atomic.Pointer[[]*armedRule]

	firedMu sync.Mutex
	fired   map[int]bool
}

// Open reads the first plan, and what earlier processes left unsynced.
func Open(control string) (*Hooks, error) {
	plan, _, err := readPlan(control)
	if err != nil {
		return nil, err
	}
	h := &Hooks{control: control, dataDir: plan.DataDir, resolver: plan.Resolver, fired: map[int]bool{}}
	h.space.dataDir = plan.DataDir
	h.rules.Store(new([]*armedRule))
	if h.unsynced, err = loadUnsynced(control); err != nil {
		return nil, err
	}
	fired, err := os.ReadFile(filepath.Join(control, "fired"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(fired)) {
		first, _, _ := strings.Cut(line, " ")
		if id, err := strconv.Atoi(first); err == nil {
			h.fired[id] = true
		}
	}
	return h, h.reload()
}

// FS returns the faulty disk.
func (h *Hooks) FS() vfs.FS { return &disk{FS: vfs.Default, hooks: h} }

// Now returns the faulty wall clock. The monotonic reading is stripped, since
// Add would shift it too, and no real jump does.
func (h *Hooks) Now() time.Time {
	return time.Now().Round(0).Add(time.Duration(h.clockOffset.Load()))
}

// RedirectResolver sends the process's DNS queries to the plan's server, if it names one.
func (h *Hooks) RedirectResolver() {
	if h.resolver == "" {
		return
	}
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", h.resolver)
	}
}

// FollowPlan applies each new plan, for the life of the process.
func (h *Hooks) FollowPlan() {
	for range time.Tick(planPollInterval) {
		must(h.reload())
	}
}

// must ends the process when the hooks themselves break, so that their failure
// is never taken for one of the disk.
func must(err error) {
	if err != nil {
		panic("fault hooks: " + err.Error())
	}
}

func readPlan(control string) (Plan, []byte, error) {
	var plan Plan
	text, err := os.ReadFile(filepath.Join(control, "plan.json"))
	if err != nil {
		return plan, nil, err
	}
	if err := json.Unmarshal(text, &plan); err != nil {
		return plan, nil, fmt.Errorf("plan.json: %w", err)
	}
	if plan.Version != planVersion {
		return plan, nil, fmt.Errorf("plan.json has version %d, and this binary reads version %d", plan.Version, planVersion)
	}
	return plan, text, nil
}

func (h *Hooks) reload() error {
	plan, text, err := readPlan(h.control)
	if err != nil || bytes.Equal(text, h.planText) {
		return err
	}
	h.planText = text

	previous := map[int]*armedRule{}
	for _, rule := range *h.rules.Load() {
		previous[rule.ID] = rule
	}
	var rules []*armedRule
	for _, rule := range plan.Rules {
		armed := previous[rule.ID]
		delete(previous, rule.ID)
		if armed == nil {
			armed = &armedRule{Rule: rule, lifted: make(chan struct{})}
			if armed.pattern, err = regexp.Compile(rule.Pattern); err != nil {
				return fmt.Errorf("rule %d: %w", rule.ID, err)
			}
		}
		rules = append(rules, armed)
	}
	h.rules.Store(&rules)
	for _, rule := range previous {
		close(rule.lifted)
	}
	h.clockOffset.Store(int64(plan.ClockOffset))
	h.space.setLimit(plan.Space)
	return os.WriteFile(filepath.Join(h.control, "applied"), []byte(strconv.Itoa(plan.Serial)), 0o600)
}

// before applies the rules to an operation that is about to happen.
func (h *Hooks) before(operation string, paths ...string) error {
	rules := *h.rules.Load()
	if len(rules) == 0 {
		return nil
	}
	subject := h.describe(operation, paths...)
	for _, rule := range rules {
		if !rule.pattern.MatchString(subject) || rule.matches.Add(1) <= int64(rule.Skip) {
			continue
		}
		first := h.fire(rule.ID, subject)
		switch {
		case rule.Effect == Crash && first:
			must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		case rule.Effect == Fail && first:
			return &fs.PathError{Op: operation, Path: paths[0], Err: syscall.EIO}
		case rule.Effect == Hang:
			<-rule.lifted
		case rule.Effect == Slow:
			time.Sleep(rule.Delay)
		case rule.Effect == Lie && operation == "sync":
			return errLie
		}
	}
	return nil
}

func (h *Hooks) describe(operation string, paths ...string) string {
	words := []string{operation}
	for _, path := range paths {
		if relative, err := filepath.Rel(h.dataDir, path); err == nil {
			path = relative
		}
		words = append(words, path)
	}
	return strings.Join(words, " ")
}

// fire records that a rule struck, and reports whether that was the first time.
func (h *Hooks) fire(id int, subject string) bool {
	h.firedMu.Lock()
	defer h.firedMu.Unlock()
	if h.fired[id] {
		return false
	}
	h.fired[id] = true
	must(appendTo(filepath.Join(h.control, "fired"), fmt.Appendf(nil, "%d %s\n", id, subject)))
	return true
}

// claim takes room for a file to grow by.
func (h *Hooks) claim(operation, path string, growthBytes int64) error {
	id, granted := h.space.take(growthBytes)
	if granted {
		return nil
	}
	h.fire(id, h.describe(operation, path))
	return &fs.PathError{Op: operation, Path: path, Err: syscall.ENOSPC}
}

func appendTo(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
