package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Ports come from below the ephemeral ranges of Linux and macOS, so that no outgoing connection
// takes one while its server is down. A file lock per block keeps other rigs away.
const (
	firstPort     = 20000
	portsPerBlock = 8
	portBlocks    = 1500
)

// Ports reserves n consecutive ports, at most 8, until the rig closes.
func (r *Rig) Ports(n int) ([]int, error) {
	if n > portsPerBlock {
		return nil, fmt.Errorf("%d ports asked for, but a block has %d", n, portsPerBlock)
	}
	// Not under TMPDIR, which may differ between processes that share the ports.
	lockDir := filepath.Join("/tmp", fmt.Sprintf("braid-rig-ports-%d", os.Getuid()))
	if err := os.MkdirAll(lockDir, 0o700); err != nil {
		return nil, err
	}
	for _, block := range rand.Perm(portBlocks) {
		ports := make([]int, n)
		for i := range ports {
			ports[i] = firstPort + block*portsPerBlock + i
		}
		lock, err := lockFile(filepath.Join(lockDir, strconv.Itoa(block)), syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !allFree(ports) {
			_ = lock.Close()
			continue
		}
		r.mu.Lock()
		r.portLocks = append(r.portLocks, lock)
		r.mu.Unlock()
		return ports, nil
	}
	return nil, errors.New("no block of ports is free")
}

func allFree(ports []int) bool {
	// A child forked meanwhile would hold a copy of the listener until it execs.
	forking.Lock()
	defer forking.Unlock()
	for _, port := range ports {
		listener, err := net.Listen("tcp", HostPort(Loopback, port))
		if err != nil {
			return false
		}
		_ = listener.Close()
	}
	return true
}

// lockFile takes an exclusive lock that lasts until the file is closed or the process ends.
func lockFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// HostPort joins a host and a port into an address.
func HostPort(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}
