package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// grow adds nodes, and waits until all splits and moves are over.
func (s server) grow(nodes int) {
	s.Helper()
	for range nodes {
		node, err := s.NewNode()
		s.Must(err)
		node.Join, s.cluster.Nodes = s.cluster.Nodes[0].PeerAddr(), append(s.cluster.Nodes, node)
	}
	s.Must(s.cluster.Start())
	s.Must(s.cluster.WaitBalanced())
}

func (s server) wantShards(count int) {
	s.Helper()
	status, err := s.cluster.Status()
	if s.Must(err); len(status.Shards) != count {
		s.Fatalf("want %d shards, got %+v", count, status.Shards)
	}
}

// ballast gives the shard that splits first far more than a backup reads ahead, in both its halves.
func (s server) ballast() {
	s.Helper()
	r := rand.New(rand.NewPCG(3, 3))
	for range 40 {
		s.pipe("XADD {b}:ballast * f "+noise(r, 100<<10), "XADD {c}:ballast * f "+noise(r, 100<<10))
	}
}

// stalledBackup starts a backup whose output nobody reads. Its shards are frozen by the time that it returns.
func (s server) stalledBackup() (finish func() (backup []byte, err error)) {
	s.Helper()
	var said bytes.Buffer
	command := s.command("backup", "-")
	command.Stderr = &said
	pipe, err := command.StdoutPipe()
	s.Must(err)
	s.Must(command.Start())
	out := bufio.NewReader(pipe)
	_, err = out.Peek(out.Size()) // which is more than the file's header
	s.Must(err)
	return func() ([]byte, error) {
		backup, err := io.ReadAll(out)
		if err = errors.Join(err, command.Wait()); err != nil {
			return backup, fmt.Errorf("%w: %s", err, &said)
		}
		return backup, nil
	}
}

func TestABackupAndARestoreCrossASplit(t *testing.T) {
	w := newWorld(t)
	from, to := w.braid(1, 2), w.braid(1, 2)
	from.fill("")
	from.ballast()
	want, finish := contents(from), from.stalledBackup()
	from.grow(2)
	from.wantShards(3)
	from.call("FLUSHALL")
	backup, err := finish()
	w.Must(err)

	restore, in := to.startRestore(backup[:len(backup)/2])
	to.grow(2)
	to.wantShards(3)
	to.want("GET {c}:in-the-new-shard", `-"LOADING`)
	_, err = in.Write(backup[len(backup)/2:])
	w.Must(errors.Join(err, in.Close(), restore.Wait()))
	to.wantContents(want)
	w.Must(to.cluster.Verify())
}

func TestABackupWhoseReplicaMovesAwayFailsAndCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	from, to := w.braid(1, 2), w.braid(1, 1)
	from.ballast()
	want, finish := contents(from), from.stalledBackup()
	from.grow(1)
	leaving, staying := from.cluster.Nodes[0], w.dial(from.cluster.Nodes[1].ProxyAddr())
	staying.run(nil, words("remove", leaving.Name), 0)
	w.Must(rig.Eventually(rig.Patience, func() error {
		if left, _ := filepath.Glob(filepath.Join(leaving.Dir, "shard-*")); len(left) > 0 {
			return fmt.Errorf("the backup holds on to %v", left)
		}
		return nil
	}))
	part, err := finish()
	if !strings.Contains(fmt.Sprint(err), "replica stops or moves") {
		t.Fatalf("got %v", err)
	}
	to.run(bytes.NewReader(part), words("restore", "-"), 1, "cut short")
	to.run(bytes.NewReader(staying.run(nil, words("backup", "-"), 0)), words("restore", "-"), 0)
	to.wantContents(want)
}
