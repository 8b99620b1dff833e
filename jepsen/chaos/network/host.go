package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// Host is one machine on a Network.
type Host struct {
	network   *Network
	namespace *namespace // nil on Loopback
	address   netip.Addr // guarded by network.mu
}

// Address returns the host's present address.
func (h *Host) Address() netip.Addr {
	h.network.mu.RLock()
	defer h.network.mu.RUnlock()
	return h.address
}

// SetAddress moves the host to an address that no other holds.
func (h *Host) SetAddress(address netip.Addr) error {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if holder := h.network.byAddress[address]; holder != nil && holder != h {
		return fmt.Errorf("address %v is in use", address)
	}
	delete(h.network.byAddress, h.address)
	h.address, h.network.byAddress[address] = address, h
	if h.namespace == nil {
		return nil
	}
	return h.namespace.setAddress(address)
}

// Do calls f on the host: the sockets that f's own goroutine opens, and the
// processes that it starts, belong there for good.
func (h *Host) Do(f func() error) error {
	if h.namespace == nil {
		return f()
	}
	return h.namespace.do(f)
}

// Dial connects from the host to a numeric loopback address.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// A name would be resolved and dialled on other goroutines, outside the namespace.
	if target, err := netip.ParseAddrPort(address); err != nil || !target.Addr().IsLoopback() {
		return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("%q is not the address of a test host", address)}
	}
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
