package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// Node is one `braid serve`. Its fields may be changed before any Start. One goroutine at a time
// may start it; while that happens, others may use only its addresses.
type Node struct {
	// Process is the latest run, and nil before the first.
	*Process

	Name   string
	Dir    string
	Host   string // to bind and to dial
	Binary string
	// Password is given to the node, and sent by Dial.
	Password string
	// Join lists the founders' peer addresses. Empty makes a cluster of one.
	Join string

	Port, ProxyPort, PeerPort, HTTPPort int

	Flags  []string // added to the command line
	Env    []string // NAME=value
	Prefix []string // a command that execs the rest, such as ip netns exec NAME

	rig *Rig
}

// NewNode prepares a node on loopback, with its own ports and directory, and does not start it.
func (r *Rig) NewNode(buildTags ...string) (*Node, error) {
	binary, err := Binary(buildTags...)
	if err != nil {
		return nil, err
	}
	ports, err := r.Ports(4)
	if err != nil {
		return nil, err
	}
	name := r.NextName("node")
	return &Node{
		Name: name, Dir: filepath.Join(r.Dir, name), Host: Loopback, Binary: binary,
		Port: ports[0], ProxyPort: ports[1], PeerPort: ports[2], HTTPPort: ports[3],
		rig: r,
	}, nil
}

// Addr is the address of the cluster port.
func (n *Node) Addr() string { return HostPort(n.Host, n.Port) }

// ProxyAddr is the address of the proxy port.
func (n *Node) ProxyAddr() string { return HostPort(n.Host, n.ProxyPort) }

// PeerAddr is the address of the peer port.
func (n *Node) PeerAddr() string { return HostPort(n.Host, n.PeerPort) }

// HTTPAddr is the address of the HTTP port.
func (n *Node) HTTPAddr() string { return HostPort(n.Host, n.HTTPPort) }

// Start launches the node, and does not wait for it to listen.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("%s is already running", n.Name)
	}
	argv := slices.Concat(n.Prefix, []string{
		n.Binary, "serve", "--name", n.Name, "--dir", n.Dir, "--bind", n.Host,
		"--port", strconv.Itoa(n.Port), "--proxy-port", strconv.Itoa(n.ProxyPort),
		"--peer-port", strconv.Itoa(n.PeerPort), "--http-port", strconv.Itoa(n.HTTPPort),
	})
	if n.Join != "" {
		argv = append(argv, "--join", n.Join)
	}
	if n.Password != "" {
		argv = append(argv, "--password", n.Password)
	}
	process, err := n.rig.Start(n.Name, n.Env, append(argv, n.Flags...)...)
	if err == nil {
		n.Process = process
	}
	return err
}

// Restart kills the node and starts it again.
func (n *Node) Restart() error {
	n.Kill()
	return n.Start()
}

// Wipe kills the node and deletes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.Dir)
}

// Dial connects to the cluster port, and authenticates if need be.
func (n *Node) Dial() (*Conn, error) { return n.dial(n.Addr(), Patience) }

// DialProxy is Dial for the proxy port.
func (n *Node) DialProxy() (*Conn, error) { return n.dial(n.ProxyAddr(), Patience) }

func (n *Node) dial(addr string, timeout time.Duration) (*Conn, error) {
	conn, err := DialTimeout(addr, timeout)
	if err != nil || n.Password == "" {
		return conn, err
	}
	if _, err := conn.Call("AUTH", n.Password); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// statusTimeout is short, since a paused or cut-off node is a usual thing to ask.
const statusTimeout = 5 * time.Second

// Status is this node's view of the cluster.
func (n *Node) Status() (Status, error) { return askJSON[Status](n, "STATUS", statusTimeout) }

// Verify has every replica of the cluster digest its state.
func (n *Node) Verify() (Verification, error) { return askJSON[Verification](n, "VERIFY", Patience) }

// Snapshot makes the node's replicas snapshot and cut their logs.
func (n *Node) Snapshot() error {
	_, err := n.admin("SNAPSHOT", Patience)
	return err
}

func askJSON[T Status | Verification](n *Node, subcommand string, timeout time.Duration) (T, error) {
	var answer T
	reply, err := n.admin(subcommand, timeout)
	if err == nil {
		err = json.Unmarshal([]byte(reply.Text), &answer)
	}
	return answer, err
}

func (n *Node) admin(subcommand string, timeout time.Duration) (Reply, error) {
	conn, err := n.dial(n.Addr(), timeout)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = conn.Close() }()
	return conn.Call("BRAID", subcommand)
}
