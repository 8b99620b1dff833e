// Package web serves a node's HTTP port.
package web

import (
	"io"
	"net/http"
	"time"

	"braid/cluster"
)

// New returns the server for a node's probes.
func New(node *cluster.Node) *http.Server {
	mux := http.NewServeMux()
	// A node that fails exits, so one that answers is alive, however far behind or alone it is.
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Ready() {
			http.Error(w, "starting, catching up or stopping", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
}
