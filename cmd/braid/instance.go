package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"braid/cluster"
	"braid/transport/resp"
	"braid/transport/web"
)

const (
	// lingerTime lets clients be redirected, and refresh their maps, before the ports close.
	lingerTime   = 500 * time.Millisecond
	shutdownTime = 5 * time.Second
)

// instancePlan describes a node and its ports. The proxy and HTTP ports may be nil.
type instancePlan struct {
	node        cluster.Config
	memory      memoryBudget
	neighbours  int // other nodes in this process, each with a budget of its own
	password    string
	certificate *certificate // nil without TLS

	clusterPort, proxyPort, httpPort net.Listener
}

// instance is a running node with its servers.
type instance struct {
	node    *cluster.Node
	clients *resp.Server
	web     *http.Server
	failed  chan error
}

func (p instancePlan) start() (i *instance, err error) {
	if p.node.FS, p.node.Clock, err = host(); err != nil {
		return nil, err
	}
	p.node.EngineBytes = p.memory.forEngines()
	node, err := cluster.Start(p.node)
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if p.certificate != nil {
		secure = p.certificate.serverConfig()
		p.httpPort = tls.NewListener(p.httpPort, secure)
	}
	i = &instance{node: node, failed: make(chan error, 3), clients: resp.New(resp.Config{
		Node: node, Password: p.password, Version: version, TLS: secure, BufferBytes: p.memory.forClients(), Logger: p.node.Logger,
	})}
	i.web = web.New(web.Config{
		Node: node, Password: p.password, Hosts: p.httpHosts(), Collectors: append(p.collectors(), i.clients), Logger: p.node.Logger,
	})
	for listener, serve := range map[*net.Listener]func(net.Listener) error{
		&p.clusterPort: i.clients.ServeCluster, &p.proxyPort: i.clients.ServeProxy, &p.httpPort: i.web.Serve,
	} {
		if *listener != nil {
			go func() { i.failed <- serve(*listener) }()
		}
	}
	return i, nil
}

// collectors give the metrics that come from flags.
func (p instancePlan) collectors() []prometheus.Collector {
	all := []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "braid_build_info", Help: "Always 1, with the version as a label.", ConstLabels: prometheus.Labels{"version": version},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "braid_memory_budget_bytes", Help: "What the process may keep resident.",
		}, func() float64 { return float64(p.memory) * float64(1+p.neighbours) }),
	}
	if p.certificate == nil {
		return all
	}
	return append(all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "braid_tls_expiry_timestamp_seconds", Help: "When the certificate in use expires.",
	}, func() float64 { return float64(p.certificate.get().Leaf.NotAfter.Unix()) }))
}

// httpHosts limits the names of a node on loopback, which may have no password to keep web pages out.
func (p instancePlan) httpHosts() []string {
	if !p.node.Bind.IsLoopback() {
		return nil
	}
	advertised, _, _ := net.SplitHostPort(p.node.PeerAddr)
	return []string{advertised, p.node.ClientHost}
}

// wait returns nil when ctx ends. After an error the process must exit without
// stopping the instance, since its disk may have hung.
func (i *instance) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-i.node.Done():
		return i.node.Err()
	case err := <-i.failed:
		return err
	}
}

func (i *instance) handOver() {
	i.node.Drain(context.Background())
	if t := i.node.Topology(); t != nil && len(t.Nodes) > 1 {
		time.Sleep(lingerTime)
	}
}

func (i *instance) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	_ = i.clients.Shutdown(ctx) // a client that does not read its replies is no failure of the node
	if err := i.node.Err(); err != nil {
		return err
	}
	return errors.Join(i.web.Close(), i.node.Close())
}
