package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// forking is held for reading while a process starts.
var forking sync.RWMutex

// Process is one run of a program. Its methods are safe for concurrent use.
type Process struct {
	Name string
	// LogPath receives standard output and standard error. Runs under one name append to one file.
	LogPath string

	cmd      *exec.Cmd
	logStart int64
	exited   chan struct{}
}

// Start runs a command line, with env added to an environment free of BRAID_ variables.
func (r *Rig) Start(name string, env []string, argv ...string) (*Process, error) {
	p := &Process{Name: name, LogPath: filepath.Join(r.Dir, name+".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	if p.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}

	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BRAID_") })
	p.cmd = exec.Command(argv[0], argv[1:]...)
	p.cmd.Env = slices.Concat(inherited, env)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// Its own process group, so that a kill also reaches what it forks, as Redis does to rewrite files.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	forking.RLock()
	defer forking.RUnlock()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	dismiss, err := guard(p.Pid())
	if err != nil {
		return nil, errors.Join(err, p.cmd.Process.Kill(), p.cmd.Wait())
	}
	go func() {
		_ = p.cmd.Wait() // ExitCode reports the outcome
		dismiss()
		close(p.exited)
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// guard starts a shell that kills a process group once its input closes, which happens however
// this process ends. macOS has no parent-death signal.
func guard(group int) (dismiss func(), err error) {
	shell := exec.Command("sh", "-c", `read -r _; kill -s KILL -- "-$0"`, strconv.Itoa(group))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = input.Close()
		_ = shell.Wait() // kill fails when the group is already empty
	}, nil
}

// Run runs a command line to its end, and returns what it printed and its exit code.
func (r *Rig) Run(timeout time.Duration, argv ...string) (output string, exitCode int, err error) {
	p, err := r.Start(r.NextName(filepath.Base(argv[0])+"-run"), nil, argv...)
	if err != nil {
		return "", 0, err
	}
	defer p.Kill()
	exitCode, err = p.Wait(timeout)
	return p.Log(), exitCode, err
}

// Pid is the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running is true for a paused process too, and false for a nil one.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Alive returns ErrExited, with the end of the log, if the process has ended.
func (p *Process) Alive() error {
	if p.Running() {
		return nil
	}
	return fmt.Errorf("%s: %w (%v):\n%s", p.Name, ErrExited, p.cmd.ProcessState, logExcerpt(p.Log()))
}

// Wait waits for the end and returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait(timeout time.Duration) (exitCode int, err error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		return 0, fmt.Errorf("%s still runs after %v", p.Name, timeout)
	}
}

// Signal sends a signal without waiting for its effect.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Pause freezes the process, leaving its sockets open.
func (p *Process) Pause() error { return p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() error { return p.Signal(syscall.SIGCONT) }

// Kill sends SIGKILL and waits for the end. It does nothing to a process that is not running.
func (p *Process) Kill() { killTogether([]*Process{p}) }

func killTogether(processes []*Process) {
	running := slices.DeleteFunc(processes, func(p *Process) bool { return !p.Running() })
	for _, p := range running {
		_ = p.cmd.Process.Kill() // fails only if it has just ended
	}
	for _, p := range running {
		<-p.exited
	}
}

// Stop sends SIGTERM and waits. Any exit code but 0 is an error.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping %s: %w", p.Name, err)
	}
	exitCode, err := p.Wait(Patience)
	if err == nil && exitCode != 0 {
		return p.Alive()
	}
	return err
}

// Log returns what this run has printed so far.
func (p *Process) Log() string { return readLog(p.LogPath, p.logStart) }

func readLog(path string, start int64) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(content[start:])
}
