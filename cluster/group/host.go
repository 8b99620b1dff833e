package group

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"braid/cluster/record"
	"braid/transport/peer"
)

// Host runs the replicas of one node, and hands each its connections.
type Host struct {
	network *peer.Network
	logger  *slog.Logger

	mu     sync.Mutex
	groups map[ID]*Group // nil once closed
}

// NewHost takes over the network's Raft service.
func NewHost(network *peer.Network, logger *slog.Logger) *Host {
	h := &Host{network: network, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), groups: map[ID]*Group{}}
	network.Handle(peer.Raft, h.serve)
	return h
}

// Start runs a replica whose files Create has made, after finishing an install
// that a crash interrupted. Missing or corrupt files give ErrDamaged, and so does
// a machine that has lost what it had synced.
func (h *Host) Start(config Config) (*Group, error) {
	g, err := openGroup(h, config)
	if err != nil {
		return nil, err
	}
	if err = g.start(); err == nil {
		g.running.Go(g.watch)
		g.running.Go(g.maintain)
		err = h.register(g)
	}
	if err != nil {
		g.Stop()
		return nil, err
	}
	return g, nil
}

func (h *Host) register(g *Group) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.groups == nil:
		return ErrStopped
	case h.groups[g.config.ID] != nil:
		return fmt.Errorf("group %d already runs on this node", g.config.ID)
	}
	h.groups[g.config.ID] = g
	return nil
}

func (h *Host) unregister(g *Group) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.groups[g.config.ID] == g {
		delete(h.groups, g.config.ID)
	}
}

// Close stops every replica. It leaves the network open.
func (h *Host) Close() {
	h.mu.Lock()
	groups := slices.Collect(maps.Values(h.groups))
	h.groups = nil
	h.mu.Unlock()
	var stopping sync.WaitGroup
	for _, g := range groups {
		stopping.Go(g.Stop)
	}
	stopping.Wait()
}

func (h *Host) serve(conn *peer.Conn) {
	_ = conn.SetDeadline(time.Now().Add(callTimeout)) // if it is closed, Receive says so
	frame, err := conn.Receive(nil)
	if err != nil {
		return
	}
	greeting, err := record.Decode[hello](frame)
	if err != nil || greeting.From.Node != conn.Remote().Node {
		h.logger.Debug("refused a Raft connection", "node", conn.Remote().Node, "error", err)
		return
	}
	h.mu.Lock()
	g := h.groups[greeting.Group]
	h.mu.Unlock()
	if g == nil || g.config.Self != greeting.To || !g.enter() {
		_ = conn.Send()
		return
	}
	defer g.running.Done()
	if conn.Send([]byte(welcome)) == nil && conn.SetDeadline(time.Time{}) == nil {
		g.serve(conn, greeting.From)
	}
}
