package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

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
	node     cluster.Config
	memory   memoryBudget
	password string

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
	i = &instance{node: node, failed: make(chan error, 3), clients: resp.New(resp.Config{
		Node: node, Password: p.password, Version: version, BufferBytes: p.memory.forClients(), Logger: p.node.Logger,
	})}
	i.web = web.New(web.Config{Node: node, Password: p.password, Hosts: p.httpHosts(), Logger: p.node.Logger})
	for listener, serve := range map[*net.Listener]func(net.Listener) error{
		&p.clusterPort: i.clients.ServeCluster, &p.proxyPort: i.clients.ServeProxy, &p.httpPort: i.web.Serve,
	} {
		if *listener != nil {
			go func() { i.failed <- serve(*listener) }()
		}
	}
	return i, nil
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
