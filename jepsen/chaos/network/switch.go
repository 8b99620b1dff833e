package network

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
)

const (
	ipHeaderBytes = 20
	// Large packets keep the switch's work per byte small.
	mtuBytes = 16 << 10
	// A slow link queues this much, as a router would, and drops the rest.
	maxQueuedPackets = 1024
	maxQueueDelay    = 500 * time.Millisecond
)

// Link is one direction between two hosts.
type Link struct{ From, To *Host }

// Damage is what a fault does to each packet on its links.
type Damage struct {
	Loss           float64 // the share that is dropped: 1 cuts the link
	Delay, Jitter  time.Duration
	BytesPerSecond int // zero: no limit
}

// Fault is damage in force. Faults on one link add up.
type Fault struct {
	network *Network
	links   []Link
	damage  Damage
	struck  atomic.Int64
}

// Break damages links until the fault is healed.
func (n *Network) Break(damage Damage, links ...Link) (*Fault, error) {
	if !n.private {
		return nil, ErrNotPrivate
	}
	f := &Fault{network: n, links: links, damage: damage}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = append(n.faults, f)
	return f, nil
}

// Packets is how many the fault has met.
func (f *Fault) Packets() int64 { return f.struck.Load() }

// Heal ends the fault.
func (f *Fault) Heal() {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	f.network.faults = slices.DeleteFunc(f.network.faults, func(other *Fault) bool { return other == f })
}

// Heal ends every fault.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = nil
}

// route finds a packet's host, or nil if it is dropped, and the delay and rate of its link.
func (n *Network) route(from *Host, packet []byte) (to *Host, delay, sendTime time.Duration) {
	if len(packet) < ipHeaderBytes || packet[0]>>4 != 4 {
		return nil, 0, 0
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	to = n.byAddress[netip.AddrFrom4([4]byte(packet[16:20]))]
	for _, f := range n.faults {
		if !slices.Contains(f.links, Link{from, to}) {
			continue
		}
		f.struck.Add(1)
		if rand.Float64() < f.damage.Loss {
			return nil, 0, 0
		}
		delay += f.damage.Delay + rand.N(f.damage.Jitter+1)
		if rate := f.damage.BytesPerSecond; rate > 0 {
			sendTime = max(sendTime, time.Duration(len(packet))*time.Second/time.Duration(rate))
		}
	}
	return to, delay, sendTime
}

// carry delivers what a host sends, until its device is closed.
func (n *Network) carry(from *Host) {
	queues := map[*Host]*queue{}
	buffer := make([]byte, mtuBytes)
	for {
		length, err := from.namespace.device.Read(buffer)
		if err != nil {
			break
		}
		to, delay, sendTime := n.route(from, buffer[:length])
		if to == nil {
			continue
		}
		q := queues[to]
		if q == nil {
			q = &queue{to: to, packets: make(chan queuedPacket, maxQueuedPackets)}
			queues[to] = q
			n.running.Go(q.drain)
		}
		q.send(buffer[:length], delay, sendTime)
	}
	for _, q := range queues {
		close(q.packets)
	}
}

// queue keeps one link's packets in order while some are delayed.
type queue struct {
	to        *Host
	packets   chan queuedPacket
	waiting   atomic.Int64
	busyUntil time.Time
}

type queuedPacket struct {
	data []byte
	due  time.Time
}

func (q *queue) send(packet []byte, delay, sendTime time.Duration) {
	if delay == 0 && sendTime == 0 && q.waiting.Load() == 0 {
		q.deliver(packet)
		return
	}
	now := time.Now()
	backlog := max(0, q.busyUntil.Sub(now))
	if backlog > maxQueueDelay || len(q.packets) == cap(q.packets) {
		return
	}
	q.busyUntil = now.Add(backlog + sendTime)
	q.waiting.Add(1)
	q.packets <- queuedPacket{bytes.Clone(packet), q.busyUntil.Add(delay)}
}

func (q *queue) drain() {
	for packet := range q.packets {
		time.Sleep(time.Until(packet.due))
		q.deliver(packet.data)
		q.waiting.Add(-1)
	}
}

func (q *queue) deliver(packet []byte) {
	_, _ = q.to.namespace.device.Write(packet) // a host that is going away loses it
}
