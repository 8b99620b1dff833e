// Package web serves a node's HTTP port: its probes, its metrics and the console.
//
// # Invariants
//
//   - Only the probes and /metrics are open without the password. Of users' data
//     they show the names of streams and groups, and nothing else.
//   - A page from another site gets no answer through its visitor's browser.
//   - Nothing runs between requests, and each has a bounded cost and size.
//   - Users' keys, fields and values travel as base64, and the console shows them as text.
package web

import (
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"braid/cluster"
)

// Config describes the server.
type Config struct {
	Node     *cluster.Node
	Password string // empty: none is needed
	// Hosts, unless it is nil, has the only names besides localhost that requests
	// may use. IP addresses always work.
	Hosts []string
	// Collectors add to the metrics of the process.
	Collectors []prometheus.Collector
	Logger     *slog.Logger
}

// New returns the server for a node's HTTP port.
func New(config Config) *http.Server {
	mux := http.NewServeMux()
	// A node that fails exits, so one that answers is alive, however far behind or alone it is.
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !config.Node.Ready() {
			http.Error(w, "starting, catching up or stopping", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", serveMetrics(config))
	mux.Handle("/", requirePassword(config.Password, serveConsole(config.Node)))
	return &http.Server{
		Handler: refuseOtherSites(config.Hosts, mux), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		// It tells of failed handshakes, which anyone can cause.
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
}
