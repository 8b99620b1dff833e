package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Resolver looks up host names. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Config describes this node's end of the network.
type Config struct {
	Listener net.Listener // closed by Network.Close
	Bind     netip.Addr   // dials leave from here, unless it is zero or unspecified
	Self     Card
	Secret   string // empty: no TLS and no authentication
	Logger   *slog.Logger
	// OnCard is told of a new or changed card of another node. It must not
	// block, and calls may overlap: Network.Card has the newest.
	OnCard   func(Card)
	Resolver Resolver // nil: the system's
}

// Network is one node's listener, dialler and address book.
type Network struct {
	config     Config
	tls        *tls.Config // nil without a secret
	ctx        context.Context
	cancel     context.CancelFunc
	running    sync.WaitGroup
	pool       pool
	lobby      lobby
	complaints complaints

	mu       sync.Mutex
	cluster  ClusterID
	handlers map[Service]func(*Conn)
	cards    map[NodeID]Card
	conns    map[*Conn]struct{} // nil once closed
}

// New starts accepting connections.
func New(config Config) (*Network, error) {
	if err := config.Self.check(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Bind = config.Bind.Unmap()
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	n := &Network{
		config:   config,
		handlers: map[Service]func(*Conn){},
		cards:    map[NodeID]Card{config.Self.Node: config.Self},
		conns:    map[*Conn]struct{}{},
	}
	if config.Secret != "" {
		var err error
		if n.tls, err = secretTLS(config.Secret); err != nil {
			return nil, fmt.Errorf("derive the TLS key from the cluster secret: %w", err)
		}
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.running.Go(n.accept)
	n.running.Go(func() { n.pool.expireUntil(n.ctx) })
	return n, nil
}

// Close closes the listener and every connection, and waits for the handlers.
func (n *Network) Close() error {
	n.mu.Lock()
	conns := n.conns
	n.conns = nil
	n.mu.Unlock()
	var err error
	if conns != nil {
		n.cancel()
		// The listener goes first, so that whoever sees a connection drop and
		// dials again is refused.
		err = n.config.Listener.Close()
	}
	for c := range conns {
		_ = c.Close()
	}
	n.running.Wait()
	return err
}

// SetCluster opens the services other than Formation to the nodes of that cluster.
func (n *Network) SetCluster(id ClusterID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cluster = id
}

// Handle serves each later connection for the service on a goroutine of its
// own, and closes it when the handler returns. A nil handler ends the service.
func (n *Network) Handle(service Service, handler func(*Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[service] = handler
}

// Learn keeps the card if it is well formed and newer than the one known.
func (n *Network) Learn(card Card) {
	if card.Node == n.config.Self.Node || card.check() != nil {
		return
	}
	n.mu.Lock()
	old, known := n.cards[card.Node]
	newer := !known || card.Started > old.Started
	if newer {
		n.cards[card.Node] = card
	}
	n.mu.Unlock()
	if !newer {
		return
	}
	n.pool.discard(func(c *Conn) bool { return c.Remote().Node == card.Node })
	if n.config.OnCard != nil {
		n.config.OnCard(card)
	}
}

// Card returns the newest card known for a node, which may be this one.
func (n *Network) Card(node NodeID) (Card, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	card, ok := n.cards[node]
	return card, ok
}

// Cards returns every known card, this node's included, ordered by node ID.
func (n *Network) Cards() []Card {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.SortedFunc(maps.Values(n.cards), func(a, b Card) int { return cmp.Compare(a.Node, b.Node) })
}

func (n *Network) introduce(service Service) (hello, func(*Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return hello{Cluster: n.cluster, Card: n.config.Self, Service: service}, n.handlers[service]
}

// track takes over the socket, so that Close can reach it.
func (n *Network) track(socket net.Conn) (*Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns == nil {
		_ = socket.Close()
		return nil, net.ErrClosed
	}
	c := &Conn{network: n, socket: socket, maxFrameBytes: maxHelloBytes}
	n.conns[c] = struct{}{}
	return c, nil
}

func (n *Network) untrack(c *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}
