package main

import (
	"crypto/tls"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"braid/transport/web"
)

// serveHTTP opens i's HTTP port, with the metrics of every node in the process.
func (i *instance) serveHTTP(all ...*instance) {
	p, listener := i.plan, i.plan.httpPort
	config := web.Config{Node: i.node, Password: p.password, Logger: p.node.Logger, Collectors: []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "braid_build_info", Help: "Always 1, with the version as a label.", ConstLabels: prometheus.Labels{"version": version},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "braid_memory_budget_bytes", Help: "What the process may keep resident.",
		}, func() float64 { return float64(p.memory) * float64(len(all)) }),
	}}
	for _, each := range all {
		go each.node.RecordTraffic(each.clients.Traffic)
		labels := prometheus.Labels{}
		if len(all) > 1 {
			labels["node"] = each.plan.node.Name
		}
		config.Collectors = append(config.Collectors,
			prometheus.WrapCollectorWith(labels, web.NodeMetrics(each.node)), prometheus.WrapCollectorWith(labels, each.clients))
	}
	if p.certificate != nil {
		listener = tls.NewListener(listener, p.certificate.serverConfig())
		config.Collectors = append(config.Collectors, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "braid_tls_expiry_timestamp_seconds", Help: "When the certificate in use expires.",
		}, func() float64 { return float64(p.certificate.get().Leaf.NotAfter.Unix()) }))
	}
	if p.node.Bind.IsLoopback() { // where there may be no password to keep web pages out
		advertised, _, _ := net.SplitHostPort(p.node.PeerAddr)
		config.Hosts = []string{advertised, p.node.ClientHost}
	}
	i.web = web.New(config)
	go func() { i.failed <- i.web.Serve(listener) }()
}
