package examples

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"braid/jepsen/rig"
)

// lossy stands before a server, and gives three writes in five an unknown outcome.
type lossy struct {
	addr, upstream string

	mu   sync.Mutex
	sent map[string]int // by command
}

type fate int

const (
	answered fate = iota
	appliedThenUnknown
	appliedThenClosed
	droppedThenClosed
)

func startLossy(w rig.World) *lossy {
	cluster, err := w.StartCluster(rig.Options{Nodes: 1})
	w.Must(err)
	listener, err := net.Listen("tcp", rig.HostPort(rig.Loopback, 0))
	w.Must(err)
	w.Cleanup(func() { _ = listener.Close() })
	l := &lossy{addr: listener.Addr().String(), upstream: cluster.Nodes[0].ProxyAddr(), sent: map[string]int{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(client)
		}
	}()
	return l
}

func (l *lossy) fateOf(command string) fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.sent[command]
	l.sent[command]++
	// Each lost delivery counts towards a job's death, so there are only two.
	if slices.Contains([]string{"XAPPEND", "XADD", "EXEC", "XACK"}, command) || command == "XREADGROUP" && n < 3 {
		return []fate{appliedThenUnknown, appliedThenClosed, droppedThenClosed, answered, answered}[n%5]
	}
	return answered
}

// serve passes one command on at a time. Any failure closes both connections.
func (l *lossy) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", l.upstream)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	var reply bytes.Buffer
	commands, replies := bufio.NewReader(client), bufio.NewReader(io.TeeReader(server, &reply))
	for {
		command, err := rig.ReadReply(commands)
		if err != nil {
			return
		}
		fate := l.fateOf(strings.ToUpper(command.Items[0].Text))
		if fate == droppedThenClosed {
			return
		}
		if _, err := server.Write(rig.AppendCommand(nil, command.Texts()...)); err != nil {
			return
		}
		if _, err := rig.ReadReply(replies); err != nil || fate == appliedThenClosed {
			return
		}
		if fate == appliedThenUnknown {
			reply.Reset()
			reply.WriteString("-ERR outcome unknown: the leader was lost\r\n")
		}
		if _, err := reply.WriteTo(client); err != nil {
			return
		}
	}
}

func (l *lossy) call(w rig.World, words string) rig.Reply {
	w.Helper()
	reply, err := rig.Call(l.upstream, strings.Fields(words)...)
	w.Must(err)
	return reply
}
