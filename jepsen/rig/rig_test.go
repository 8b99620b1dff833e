package rig

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestReadReplyKeepsTypesApart(t *testing.T) {
	for wire, want := range map[string]string{
		"+OK\r\n":                           "+OK",
		"-ERR no\r\n":                       `-"ERR no"`,
		"$-1\r\n":                           "$nil",
		"*-1\r\n":                           "*nil",
		"_\r\n":                             "_nil",
		"*0\r\n":                            "*[]",
		"*2\r\n:1\r\n$3\r\na\r\n\r\n":       `*[:1 $"a\r\n"]`,
		"%1\r\n=5\r\ntxt:a\r\n~1\r\n,1\r\n": `%[="txt:a" ~[,1]]`,
	} {
		reply, err := ReadReply(bufio.NewReader(strings.NewReader(wire)))
		if err != nil || reply.String() != want {
			t.Errorf("%q: got %v, %v; want %s", wire, reply, err, want)
		}
	}
	for _, wire := range []string{"+OK\n", "?\r\n", "$2\r\nabc\r\n", "$-2\r\n", "%-1\r\n", "*2\r\n:1\r\n"} {
		if reply, err := ReadReply(bufio.NewReader(strings.NewReader(wire))); err == nil {
			t.Errorf("%q: accepted as %v", wire, reply)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add("*2\r\n%1\r\n+a\r\n_\r\n$1\r\nx\r\n", "key")
	f.Fuzz(func(t *testing.T, wire, arg string) {
		_, _ = ReadReply(bufio.NewReader(strings.NewReader(wire))) // must not panic
		command, err := ReadReply(bufio.NewReader(strings.NewReader(string(AppendCommand(nil, arg)))))
		if err != nil || command.Items[0].Text != arg {
			t.Fatalf("%q came back as %v, %v", arg, command, err)
		}
	})
}

func TestSlot(t *testing.T) {
	for key, want := range map[string]int{"123456789": 0x31c3, "foo": 12182, "a{foo}{b}": 12182, "": 0} {
		if got := Slot(key); got != want {
			t.Errorf("Slot(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestRigsSharePortsWithNobody(t *testing.T) {
	taken := map[int]bool{}
	for range 4 {
		r := ForTest(t)
		for range 25 {
			ports, err := r.Ports(1)
			if err != nil || taken[ports[0]] {
				t.Fatalf("got %v, %v, with %v taken", ports, err, taken)
			}
			taken[ports[0]] = true
		}
	}
}

func TestProcessReportsItsEnd(t *testing.T) {
	p, err := ForTest(t).Start("quitter", []string{"WORD=farewell"}, "sh", "-c", "echo $WORD; exit 3")
	if err != nil {
		t.Fatal(err)
	}
	if exitCode, err := p.Wait(Patience); exitCode != 3 || err != nil {
		t.Fatalf("exit code %d, %v", exitCode, err)
	}
	if err := p.Alive(); !errors.Is(err, ErrExited) || !strings.Contains(err.Error(), "farewell") {
		t.Fatalf("Alive() = %v", err)
	}
}

// The test runs itself as the parent, which starts a child and then kills itself.
func TestChildDiesWithItsParent(t *testing.T) {
	if dir := os.Getenv("RIG_ORPHAN_DIR"); dir != "" {
		child, err := (&Rig{Dir: dir}).Start("child", nil, "sleep", "120")
		if err != nil {
			t.Fatal(err)
		}
		if usage, err := child.Usage(); err != nil || usage.ResidentBytes > 1<<30 {
			t.Fatalf("usage %+v, %v", usage, err)
		}
		_, _ = os.Stdout.WriteString(strconv.Itoa(child.Pid()))
		t.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	parent := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "RIG_ORPHAN_DIR="+t.TempDir())
	output, _ := parent.Output() // it is killed
	if _, err := strconv.Atoi(string(output)); err != nil {
		t.Fatalf("the parent printed %q", output)
	}
	err := Eventually(Patience, func() error {
		// In a container with no init, a dead orphan stays as a zombie.
		state, err := exec.Command("ps", "-o", "stat=", "-p", string(output)).Output()
		if errors.Is(err, exec.ErrNotFound) {
			t.Fatal(err)
		}
		if len(state) > 0 && !strings.Contains(string(state), "Z") {
			return errors.New("the child lives")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
