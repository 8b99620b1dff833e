package network

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is a name server whose answers a test sets.
type DNS struct {
	socket net.PacketConn

	mu      sync.Mutex
	records map[string]netip.Addr
}

// ServeDNS starts a name server on the host. In a namespace it has port 53, which resolv.conf implies.
func (h *Host) ServeDNS() (*DNS, error) {
	d := &DNS{records: map[string]netip.Addr{}}
	var port uint16
	if h.namespace != nil {
		port = 53
	}
	err := h.Do(func() (err error) {
		address := netip.AddrPortFrom(h.Address(), port).String()
		d.socket, err = new(net.ListenConfig).ListenPacket(context.Background(), "udp", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	go d.serve()
	return d, nil
}

// Address returns the server's host:port.
func (d *DNS) Address() string { return d.socket.LocalAddr().String() }

// Close stops the server.
func (d *DNS) Close() error { return d.socket.Close() }

// Set makes a name resolve to an address, or, given the zero address, to NXDOMAIN.
func (d *DNS) Set(name string, address netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[name] = address
}

func (d *DNS) serve() {
	buffer := make([]byte, 1500)
	for {
		length, asker, err := d.socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:length]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := d.answer(query).Pack(); err == nil {
			_, _ = d.socket.WriteTo(reply, asker) // the asker retries
		}
	}
}

func (d *DNS) answer(query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	d.mu.Lock()
	address := d.records[strings.TrimSuffix(question.Name.String(), ".")]
	d.mu.Unlock()

	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true},
		Questions: query.Questions,
	}
	switch {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply
}
