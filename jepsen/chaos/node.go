package chaos

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

const askTimeout = 5 * time.Second

// Node is a server and the machine under it.
type Node struct {
	*rig.Node
	Machine *network.Host

	cluster *Cluster
	hooks   *hooks // nil for Redis and for the release binary
	holds   int    // faults that keep it down
	pauses  int
	founder bool
	leaving bool // it is to be removed
	// damaged is set while its files may hold damage that it has not found.
	damaged bool

	// Of the latest process:
	killed, terminated bool
	accounted          bool // its exit has been judged
}

// DNSName is the name that the other nodes join.
func (n *Node) DNSName() string { return dnsName(n.Node) }

// Start launches the node on its machine, and does not wait for it to listen.
func (n *Node) Start() error {
	n.account()
	if n.hooks != nil {
		n.hooks.newProcess()
	}
	n.killed, n.terminated, n.accounted = false, false, false
	return n.Machine.Do(func() error { return n.cluster.system.launch(n) })
}

// Kill sends SIGKILL and waits for the end. Heal starts the node again.
func (n *Node) Kill() { killTogether(n) }

func killTogether(nodes ...*Node) {
	for _, n := range nodes {
		if n.Running() {
			n.killed = true
			_ = n.Signal(syscall.SIGKILL) // fails only if it has just ended
		}
	}
	for _, n := range nodes {
		n.Node.Kill()
		n.account()
	}
}

// Stop sends SIGTERM and waits. Any exit code but 0 is an error.
func (n *Node) Stop() error {
	n.terminated = true
	defer n.account()
	return n.Node.Stop()
}

// Restart kills the node and starts it again.
func (n *Node) Restart() error {
	n.Kill()
	return n.Start()
}

// Wipe kills the node and deletes its data.
func (n *Node) Wipe() error {
	n.Kill()
	n.damaged = false
	if err := n.writeBack(); err != nil {
		return err
	}
	return os.RemoveAll(n.Dir)
}

// writeBack makes all that a stopped node wrote durable, as the kernel does in time.
func (n *Node) writeBack() error {
	if n.hooks == nil {
		return nil
	}
	return n.hooks.writeBack()
}

// Move kills the node and gives its machine, and its name in DNS, another address.
func (n *Node) Move(address netip.Addr) error {
	n.Kill()
	n.Host = address.String()
	n.cluster.DNS.Set(n.DNSName(), address)
	n.cluster.publishAddrs()
	return n.Machine.SetAddress(address)
}

// AwaitFailStop waits for the node to exit 1 by itself, which is then no violation, and returns its log.
func (n *Node) AwaitFailStop() (log string, err error) {
	exitCode, err := n.Wait(rig.Patience)
	if err == nil && exitCode != 1 {
		err = n.Alive()
	}
	n.accounted = err == nil
	return n.Log(), err
}

// account judges the exit of the latest process, once.
func (n *Node) account() {
	if n.Process == nil || n.Running() || n.accounted {
		return
	}
	n.accounted = true
	exitCode, _ := n.Wait(rig.Patience) // it has ended
	struckBy := func(effects ...Effect) bool { return n.hooks != nil && n.hooks.struckProcess(effects...) }
	switch {
	case exitCode == -1 && (n.killed || struckBy(Crash)):
	case exitCode == 0 && n.terminated:
	case exitCode == 1 && struckBy(Fail, Hang, noSpace):
		if !namesFile(n.Log(), n.Dir) {
			n.cluster.violate(check.StaysUp, n.Name, "it stopped for its disk and named no file: "+n.Alive().Error())
		}
	default:
		n.cluster.violate(check.StaysUp, n.Name, n.Alive().Error())
	}
}

// namesFile reports whether a log's last words have a path in the data directory.
func namesFile(log, dir string) bool {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Contains(strings.Join(lines[max(0, len(lines)-5):], "\n"), dir)
}

// revive starts the node if it is down and no fault keeps it so.
func (n *Node) revive() error {
	if n.Running() || n.holds > 0 {
		return nil
	}
	return n.Start()
}

func fromClient[T any](n *Node, ask func() (T, error)) (answer T, err error) {
	err = n.cluster.Client.Do(func() error {
		answer, err = ask()
		return err
	})
	return answer, err
}

// Dial connects to the cluster port.
func (n *Node) Dial() (*rig.Conn, error) { return fromClient(n, n.Node.Dial) }

// DialProxy connects to the proxy port.
func (n *Node) DialProxy() (*rig.Conn, error) { return fromClient(n, n.Node.DialProxy) }

// Status is this node's view of the cluster.
func (n *Node) Status() (rig.Status, error) { return fromClient(n, n.Node.Status) }

// Verify has every replica of the cluster digest its state.
func (n *Node) Verify() (rig.Verification, error) { return fromClient(n, n.Node.Verify) }

// Snapshot makes the node's replicas snapshot and cut their logs.
func (n *Node) Snapshot() error { return n.cluster.Client.Do(n.Node.Snapshot) }

// Call runs one command on the cluster port, on a connection of its own.
func (n *Node) Call(timeout time.Duration, args ...string) (rig.Reply, error) {
	return n.cluster.call(n.Addr(), timeout, args...)
}

// DialTimeout connects a client to any address. Unlike the rest, it is safe for concurrent use.
func (c *Cluster) DialTimeout(addr string, timeout time.Duration) (conn *rig.Conn, err error) {
	err = c.Client.Do(func() error {
		conn, err = rig.DialTimeout(addr, timeout)
		return err
	})
	return conn, err
}

func (c *Cluster) call(addr string, timeout time.Duration, args ...string) (rig.Reply, error) {
	conn, err := c.DialTimeout(addr, timeout)
	if err != nil {
		return rig.Reply{}, err
	}
	defer func() { _ = conn.Close() }()
	return conn.Call(args...)
}

// snapshotSoon starts a snapshot without waiting, so that faults meet snapshots and cut logs.
func (n *Node) snapshotSoon() {
	c, addr := n.cluster, n.Addr()
	c.background.Go(func() { _, _ = c.call(addr, askTimeout, "BRAID", "SNAPSHOT") })
}

func (n *Node) String() string { return fmt.Sprintf("%s (%s)", n.Name, n.Host) }
