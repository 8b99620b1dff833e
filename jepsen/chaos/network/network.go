package network

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
)

// ErrNotPrivate is returned for a fault on a Loopback network.
var ErrNotPrivate = errors.New("network faults need network namespaces, and those need root")

// Network is a set of hosts that can reach each other.
type Network struct {
	private bool
	prefix  [2]byte
	running sync.WaitGroup

	mu        sync.RWMutex
	hosts     []*Host
	byAddress map[netip.Addr]*Host
	addresses int
	faults    []*Fault
}

// Loopback returns a network whose hosts are addresses of this machine.
func Loopback() *Network {
	// A random prefix keeps runs that share a machine apart.
	return &Network{prefix: [2]byte{byte(64 + rand.IntN(128)), byte(rand.IntN(256))}, byAddress: map[netip.Addr]*Host{}}
}

// Private returns a network whose hosts are network namespaces.
func Private() (*Network, error) {
	if os.Geteuid() != 0 {
		return nil, ErrNotPrivate
	}
	n := Loopback()
	n.private = true
	return n, nil
}

// NewAddress returns an address that no host has had lately. On a private
// network it is silent until a host takes it.
func (n *Network) NewAddress() netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		n.addresses++
		address := netip.AddrFrom4([4]byte{127, n.prefix[0], n.prefix[1], byte(1 + n.addresses%254)})
		if n.byAddress[address] == nil {
			return address
		}
	}
}

// NewHost adds a host with a new address.
func (n *Network) NewHost() (*Host, error) {
	h := &Host{network: n}
	if n.private {
		var err error
		if h.namespace, err = newNamespace(); err != nil {
			return nil, fmt.Errorf("making a network namespace: %w", err)
		}
		n.running.Go(func() { n.carry(h) })
	}
	n.mu.Lock()
	n.hosts = append(n.hosts, h)
	n.mu.Unlock()
	return h, h.SetAddress(n.NewAddress())
}

// Close removes every host. Their processes should have ended.
func (n *Network) Close() error {
	n.Heal()
	n.mu.Lock()
	hosts := n.hosts
	n.hosts = nil
	n.mu.Unlock()
	var err error
	for _, h := range hosts {
		if h.namespace != nil {
			err = errors.Join(err, h.namespace.close())
		}
	}
	n.running.Wait()
	return err
}
