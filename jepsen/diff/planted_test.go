//go:build heavy

package diff

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// rewritingProxy forwards commands in RESP form to a server, after passing each through rewrite.
func rewritingProxy(t *testing.T, addr string, rewrite func(args []string) []string) string {
	listener, err := net.Listen("tcp", rig.HostPort(rig.Loopback, 0))
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server) }()
		for in := bufio.NewReader(client); err == nil; {
			var command rig.Reply
			if command, err = rig.ReadReply(in); err == nil {
				_, err = server.Write(rig.AppendCommand(nil, rewrite(command.Texts())...))
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client)
		}
	}()
	return listener.Addr().String()
}

// Each planted bug makes a second Redis take one argument for another. It must be found, and shrunk to a
// transcript that shows it again.
func TestPlantedBugsAreFound(t *testing.T) {
	for _, bug := range []struct {
		command, argument, mistakenFor string
		family                         Family
	}{
		{"XTRIM", "~", "=", Streams},
		{"XNACK", "SILENT", "FAIL", Streams},
		{"XDELEX", "DELREF", "KEEPREF", Streams},
		{"XCLAIM", "7200000", "3600000", Streams}, // shows in idle times, which are compared loosely
		{"PEXPIRE", "GT", "LT", Keys},
		{"XREAD", "$", "0", Blocking},
		{"XREADGROUP", "86400000", "-1", Blocking},
	} {
		t.Run(bug.command+" "+bug.argument, func(t *testing.T) {
			c := against(t, rewritingProxy(t, startRedis(t), func(args []string) []string {
				if i := slices.Index(args, bug.argument); i > 0 && name(args) == bug.command {
					args[i] = bug.mistakenFor
				}
				return args
			}))
			var found []Difference
			c.KeepGoing = false
			c.Report = func(d Difference) { found = append(found, d) }
			check(t, PrepareForGenerated(c.Redis))
			check(t, PrepareForGenerated(c.Braid))
			for script := range Scripts(1, 100_000, Options{Family: bug.family}) {
				script.Units = editSteps(script.Units, func(step *Step) { step.Inline = false })
				if check(t, c.Run(slices.Values([]Script{script}))); found != nil {
					break
				}
			}
			if len(found) != 1 {
				t.Fatalf("found %d differences, want the first only", len(found))
			}
			transcript := found[0].String()
			if found[0].lastStep() >= maxPrintedSteps || !strings.Contains(transcript, bug.argument) {
				t.Fatalf("not shrunk to the planted bug:\n%s", transcript)
			}

			path := filepath.Join(t.TempDir(), "found.txt")
			check(t, os.WriteFile(path, []byte(transcript), 0o600))
			differences, err := c.check(readCaseFiles(t, path)[0])
			check(t, err)
			if len(differences) == 0 {
				t.Fatalf("the transcript shows no difference:\n%s", transcript)
			}
		})
	}
}
