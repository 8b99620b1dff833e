package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"braid/cluster"
	"braid/transport/resp"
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
	password    string
	certificate *certificate // nil without TLS

	clusterPort, proxyPort, httpPort net.Listener
}

// instance is a running node with its servers.
type instance struct {
	plan    instancePlan
	node    *cluster.Node
	clients *resp.Server
	web     *http.Server // nil without an HTTP port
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
	i = &instance{plan: p, node: node, failed: make(chan error, 3), clients: resp.New(resp.Config{
		Node: node, Password: p.password, Version: version, TLS: p.certificate.serverConfig(), BufferBytes: p.memory.forClients(), Logger: p.node.Logger,
	})}
	go func() { i.failed <- i.clients.ServeCluster(p.clusterPort) }()
	if p.proxyPort != nil {
		go func() { i.failed <- i.clients.ServeProxy(p.proxyPort) }()
	}
	return i, nil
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
	if i.web != nil {
		_ = i.web.Close()
	}
	return i.node.Close()
}
