package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"braid/transport/peer"
)

// Config describes this node to the others.
type Config struct {
	Network *peer.Network // with its cluster ID set
	Self    peer.Card
	Cluster peer.ClusterID
	Secret  string
	Seeds   []string // host:port; any may be down, unresolvable or this node
	Logger  *slog.Logger
	// Interval is the time between probes and between attempts to join (default
	// one second). Every other period is a multiple of it.
	Interval time.Duration
}

// exchangeIntervals separates exchanges of whole state, and fresh looks at who
// answers at the seeds.
const exchangeIntervals = 30

// Gossip is one node's part in discovery.
type Gossip struct {
	config    Config
	list      *memberlist.Memberlist
	roster    *roster
	cancel    context.CancelFunc
	rejoining sync.WaitGroup
}

// Start returns at once, and goes on trying to reach the others until Close.
func Start(config Config) (*Gossip, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Interval = cmp.Or(config.Interval, time.Second)
	if len(config.Self.PeerAddr) > peer.MaxAddrBytes {
		return nil, fmt.Errorf("the peer address %q is longer than %d bytes", config.Self.PeerAddr, peer.MaxAddrBytes)
	}
	settings, err := listSettings(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	g := &Gossip{config: config, roster: newRoster(config.Network, config.Self), cancel: cancel}
	settings.Delegate, settings.Events = g.roster, g.roster
	settings.Transport = newTransport(config.Network, g.roster.foundAt)
	if g.list, err = memberlist.Create(settings); err != nil {
		cancel()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	g.rejoining.Go(func() { g.rejoin(ctx) })
	return g, nil
}

func listSettings(config Config) (settings *memberlist.Config, err error) {
	settings = memberlist.DefaultLANConfig()
	settings.Name = string(config.Self.Node)
	settings.Label = string(config.Cluster)
	settings.RequireNodeNames = true
	settings.DisableTcpPings = true // packets already travel by TCP
	settings.EnableCompression = false
	settings.ProbeInterval = config.Interval
	settings.ProbeTimeout = config.Interval / 2
	settings.GossipInterval = config.Interval / 2
	settings.PushPullInterval = exchangeIntervals * config.Interval
	settings.GossipToTheDeadTime = exchangeIntervals * config.Interval
	// Its complaints are about nodes being down, which others report better.
	settings.Logger = slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug)
	if config.Secret != "" {
		settings.SecretKey, err = peer.DeriveKey(config.Secret, "gossip")
	}
	return settings, err
}

// Close stops without a goodbye, since a node that stops is expected back.
func (g *Gossip) Close() error {
	g.cancel()
	err := g.list.Shutdown()
	g.rejoining.Wait()
	return err
}

// rejoin never stops trying, because memberlist forgets the dead and would not
// heal a long partition. With every node present it sends nothing.
func (g *Gossip) rejoin(ctx context.Context) {
	ticker := time.NewTicker(g.config.Interval)
	defer ticker.Stop()
	var joining sync.Map // by address, so that a silent one delays no other
	for ticks := 0; ; {
		for _, addr := range g.roster.wanted(g.config.Seeds) {
			if _, busy := joining.LoadOrStore(addr, nil); !busy {
				g.rejoining.Go(func() {
					defer joining.Delete(addr)
					_, _ = g.list.Join([]string{joinTarget(addr)}) // logged by memberlist, and tried again
				})
			}
		}
		select {
		case <-g.roster.news:
		case <-ticker.C:
			if ticks++; ticks%exchangeIntervals == 0 {
				g.roster.forgetResidents()
			}
		case <-ctx.Done():
			return
		}
	}
}
