package transfer

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

func TestABackupMovesBetweenClusterSizes(t *testing.T) {
	w := newWorld(t)
	three, one := w.braid(3, 3), w.braid(1, 1)
	three.call("CONFIG", "SET", "stream-node-max-entries", "10")
	three.fill("")
	ids, want := three.fillModern(""), contents(three)

	file := w.path("backup")
	viaClusterPort := three
	viaClusterPort.addr = three.cluster.Nodes[1].Addr()
	viaClusterPort.run(nil, words("backup", file), 0, fmt.Sprintf("Backed up %d keys", len(want)))
	one.run(nil, words("restore", file), 0, fmt.Sprintf("Restored %d keys", len(want)))
	one.wantContents(want)
	one.want("CONFIG GET stream-node-max-entries", `*[$"stream-node-max-entries" $"10"]`)

	three.run(nil, words("restore", file), 1, "not empty")
	three.want("DBSIZE", fmt.Sprint(":", len(want)))
	three.call("FLUSHALL")
	viaClusterPort.run(bytes.NewReader(one.run(nil, words("backup", "-"), 0)), words("restore", "-"), 0)
	three.wantContents(want)
	three.checkModern("", ids)
	w.Must(three.cluster.Verify())
}

// emptied returns a cluster, a backup of what it held, and those keys.
func (w world) emptied() (s server, backup []byte, want map[string]string) {
	s = w.braid(1, 3)
	s.call("CONFIG", "SET", "stream-idmp-maxsize", "5")
	s.fill("")
	backup, want = s.run(nil, words("backup", "-"), 0), contents(s)
	s.pipe("FLUSHALL", "CONFIG SET stream-idmp-maxsize 100")
	return s, backup, want
}

func TestADamagedBackupLeavesNothing(t *testing.T) {
	w := newWorld(t)
	s, backup, want := w.emptied()
	flipped := bytes.Clone(backup)
	flipped[len(flipped)*3/4] ^= 1
	for says, damaged := range map[string][]byte{
		"cut short": backup[:len(backup)-1], "checksum": flipped, "more follows": append(bytes.Clone(backup), 0), "not a Braid backup": []byte("REDIS0012"),
	} {
		w.Must(os.WriteFile(w.path("damaged"), damaged, 0o600))
		s.run(nil, words("restore", w.path("damaged")), 1, says)
		s.run(bytes.NewReader(damaged), words("restore", "-"), 1, says)
		s.want("DBSIZE", ":0")
		s.want("CONFIG GET stream-idmp-maxsize", `*[$"stream-idmp-maxsize" $"100"]`)
	}
	s.run(bytes.NewReader(backup), words("restore", "-"), 0)
	s.wantContents(want)
}

// startRestore returns a restore that has been given the start of a backup, and waits for more.
func (s server) startRestore(start []byte) (*exec.Cmd, io.WriteCloser) {
	command := s.command("restore", "-")
	command.Stderr = s.Output()
	in, err := command.StdinPipe()
	s.Must(err)
	s.Must(command.Start())
	_, err = in.Write(start)
	s.Must(err)
	s.want("GET text", `-"LOADING`)
	return command, in
}

func TestAnInterruptedRestoreIsPlainAndRecoverable(t *testing.T) {
	w := newWorld(t)
	s, backup, want := w.emptied()
	most := backup[:len(backup)*9/10]

	restore, _ := s.startRestore(most)
	w.Must(restore.Process.Signal(os.Interrupt))
	_ = restore.Wait()
	s.want("DBSIZE", ":0")

	restore, _ = s.startRestore(most)
	w.Must(restore.Process.Kill())
	_ = restore.Wait()
	s.want("SET mine 1", `-"LOADING`)
	s.run(nil, words("backup", w.path("half")), 1, "run braid restore again")
	if left, _ := filepath.Glob(w.path("half*")); len(left) > 0 {
		t.Errorf("a failed backup left %s", left)
	}
	s.run(bytes.NewReader(backup), words("restore", "-"), 0)
	s.wantContents(want)
}

func TestARestoreOutlivesACrashOfALeader(t *testing.T) {
	w := newWorld(t)
	_, backup, want := w.emptied()
	s := w.braid(3, 3)
	restore, in := s.startRestore(backup[:len(backup)/2])
	leader, err := s.cluster.Leader("orders")
	if w.Must(err); leader == s.cluster.Nodes[0] {
		leader = s.cluster.Nodes[1]
	}
	leader.Kill()
	_, err = in.Write(backup[len(backup)/2:])
	w.Must(err)
	w.Must(in.Close())
	w.Must(restore.Wait())
	s.wantContents(want)
}

func TestABackupIsOnePointOfABusyShard(t *testing.T) {
	w := newWorld(t)
	busy, copied := w.braid(1, 1), w.braid(1, 3)
	busy.fill("")
	// These two keys lie far apart, with much data between them, and always grow together.
	writer, stop, stopped := w.dial(busy.addr), make(chan struct{}), make(chan error, 1)
	grow := func() (err error) {
		for line := range strings.Lines("MULTI\nINCR b\nXADD a * f v\nEXEC") {
			if err == nil {
				_, err = writer.Call(strings.Fields(line)...)
			}
		}
		return err
	}
	w.Must(grow())
	go func() {
		for {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			if err := grow(); err != nil {
				stopped <- err
				return
			}
		}
	}()
	acknowledged := busy.call("XLEN", "a").Int()
	backup := busy.run(nil, words("backup", "-"), 0)
	close(stop)
	w.Must(<-stopped)
	copied.run(bytes.NewReader(backup), words("restore", "-"), 0)
	if count, length := copied.call("GET", "b").Int(), copied.call("XLEN", "a").Int(); count != length || length < acknowledged {
		t.Errorf("the counter is %d and the stream has %d entries, of at least %d", count, length, acknowledged)
	}
}

// Braid answers the commands that an import reads with, so it can stand in for Redis.
func TestAnImportCopiesAndVerifies(t *testing.T) {
	w := newWorld(t)
	from, to := w.braid(1, 1), w.braid(1, 3)
	from.fill("")
	source := words("import", "redis://"+from.addr)
	to.run(nil, source, 0, "Verified")
	to.want("XPENDING orders billing", from.call("XPENDING", "orders", "billing").String())
	to.want("GET long", from.call("GET", "long").String())

	from.call("XACK", "orders", "billing", "8-0")
	to.run(nil, source, 1, "Did not overwrite", "difference from the source in 1 key:\n  \"orders\"")
	to.call("DEL", "orders")
	to.run(nil, source, 0, "Verified")

	ports, err := w.Ports(1)
	w.Must(err)
	to.run(nil, words("import", "redis://"+rig.HostPort(rig.Loopback, ports[0])), 1, "cannot read the source")
}

func TestABackupKeepsSchedulesAndPolicies(t *testing.T) {
	w := newWorld(t)
	from, to := w.braid(1, 1), w.braid(1, 3)
	from.pipe("XADD jobs 1 f v", "XGROUP CREATE jobs g 0", "XREADGROUP GROUP g amy STREAMS jobs >", "XPOLICY SET jobs MAXLEN 5 MAXBYTES 9000 ACKED 0",
		"XPOLICY GROUP jobs g REDELIVER 900000 BACKOFF 1.5 0 MAXDELIVERIES 3 DEADLETTER {jobs}:dead CONSUMERTTL 800000",
		"XSCHEDULE ADD jobs AFTER 900000 long "+strings.Repeat("v", 700_000), "XSCHEDULE ADD soon AFTER 1000 f v")
	token := from.call("XSCHEDULE", "ADD", "jobs", "AFTER", "800000", "f", "v").Text
	to.run(bytes.NewReader(from.run(nil, words("backup", "-"), 0)), words("restore", "-"), 0)

	to.want("XPOLICY GET jobs", from.call("XPOLICY", "GET", "jobs").String())
	to.want("XSCHEDULE LIST jobs", from.call("XSCHEDULE", "LIST", "jobs").String())
	to.want("XSCHEDULE CANCEL jobs "+token, ":1")
	to.want("XNACK jobs g FATAL IDS 1 1", ":1")
	to.want("XREAD BLOCK 30000 STREAMS {jobs}:dead 0", `*[*[$"{jobs}:dead"`)
	to.want("XREAD BLOCK 30000 STREAMS soon 0", `*[*[$"soon"`)
	to.want("XLEN soon", ":1")
}
