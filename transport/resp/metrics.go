package resp

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"braid/cluster"
	"braid/engine"
	"braid/engine/reply"
)

// errorKinds are tried in order. Every error reply starts with the last.
var errorKinds = [...]struct{ label, prefix string }{
	{"moved", "-MOVED "},
	{"clusterdown", "-CLUSTERDOWN "},
	{"disk_full", "-OOM "},
	{"outcome_unknown", "-ERR outcome unknown"},
	{"not_applied", "-ERR not applied"},
	{"noauth", "-NOAUTH "},
	{"wrongpass", "-WRONGPASS "},
	{"crossslot", "-CROSSSLOT "},
	{"nogroup", "-NOGROUP "},
	{"wrongtype", "-WRONGTYPE "},
	{"other", "-"},
}

// meters count what clients send and get. Their maps never change.
type meters struct {
	commands  map[*engine.Command]*commandMeter
	latencies map[string]*histogram // by kind of command
	errors    [len(errorKinds)]atomic.Uint64
}

type commandMeter struct {
	count   atomic.Uint64
	latency *histogram
}

// histogram takes many equal observations at once, which Prometheus's own cannot.
type histogram struct {
	counts [len(cluster.LatencyBounds) + 1]atomic.Uint64
	micros atomic.Uint64
}

func newMeters() *meters {
	m := &meters{commands: map[*engine.Command]*commandMeter{}, latencies: map[string]*histogram{"write": {}, "read": {}, "other": {}}}
	for _, container := range engine.Commands() {
		for _, command := range append([]*engine.Command{container}, container.Subcommands...) {
			kind := "other"
			if command.Flags&engine.Write != 0 {
				kind = "write"
			} else if command.Flags&engine.ReadOnly != 0 {
				kind = "read"
			}
			m.commands[command] = &commandMeter{latency: m.latencies[kind]}
		}
	}
	return m
}

func (h *histogram) observe(took time.Duration, count uint64) {
	bucket, _ := slices.BinarySearch(cluster.LatencyBounds[:], took)
	h.counts[bucket].Add(count)
	h.micros.Add(count * uint64(took.Round(time.Microsecond).Microseconds()))
}

func (h *histogram) metric(desc *prometheus.Desc, label string) prometheus.Metric {
	total, buckets := uint64(0), map[float64]uint64{}
	for i := range h.counts {
		if total += h.counts[i].Load(); i < len(cluster.LatencyBounds) {
			buckets[cluster.LatencyBounds[i].Seconds()] = total
		}
	}
	return prometheus.MustNewConstHistogram(desc, total, float64(h.micros.Load())/1e6, buckets, label)
}

func (m *meters) countError(encoded []byte) {
	for i, kind := range errorKinds {
		if bytes.HasPrefix(encoded, []byte(kind.prefix)) {
			m.errors[i].Add(1)
			return
		}
	}
}

// emitReplies moves replies first to end-1 to the output, and counts the errors among them.
func (c *conn) emitReplies(w *reply.Writer, first, end int) error {
	for i := first; i < end; i++ {
		if head, _ := w.Head(i); len(head) > 0 && head[0] == '-' {
			c.server.meters.countError(head)
		}
	}
	return w.Emit(first, end, c.emit)
}

// Describe sends nothing, which leaves the registry to check each scrape instead.
func (*Server) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Server) Collect(metrics chan<- prometheus.Metric) {
	commands := prometheus.NewDesc("braid_commands_total", "Commands taken from clients, not counting unknown or unauthenticated ones.", []string{"command"}, nil)
	for command, meter := range s.meters.commands {
		metrics <- prometheus.MustNewConstMetric(commands, prometheus.CounterValue, float64(meter.count.Load()), command.Name)
	}
	latency := prometheus.NewDesc("braid_command_duration_seconds", "Time from reading a command to having its reply, for those that did not block.", []string{"kind"}, nil)
	for kind, h := range s.meters.latencies {
		metrics <- h.metric(latency, kind)
	}
	failures := prometheus.NewDesc("braid_errors_total", "Error replies.", []string{"kind"}, nil)
	for i, kind := range errorKinds {
		metrics <- prometheus.MustNewConstMetric(failures, prometheus.CounterValue, float64(s.meters.errors[i].Load()), kind.label)
	}

	s.mu.Lock()
	open, accepted := len(s.clients), s.lastID
	s.mu.Unlock()
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	for _, m := range []struct {
		name, help string
		kind       prometheus.ValueType
		value      int64
	}{
		{"braid_clients", "Open connections on both client ports.", gauge, int64(open)},
		{"braid_clients_limit", "The most connections that the node takes.", gauge, int64(s.maxClients)},
		{"braid_clients_blocked", "Connections that wait in a blocking command.", gauge, s.stats.blocked.Load()},
		{"braid_clients_buffer_bytes", "Memory held for clients' commands and replies.", gauge, int64(s.budget.used())},
		{"braid_clients_accepted_total", "Connections accepted.", counter, accepted},
		{"braid_clients_rejected_total", "Connections turned away at the limit.", counter, s.stats.rejected.Load()},
		{"braid_clients_evicted_total", "Connections closed for sitting on memory.", counter, s.stats.evicted.Load()},
		{"braid_clients_received_bytes_total", "Bytes read from clients.", counter, s.stats.bytesIn.Load()},
		{"braid_clients_sent_bytes_total", "Bytes written to clients.", counter, s.stats.bytesOut.Load()},
	} {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(m.name, m.help, nil, nil), m.kind, float64(m.value))
	}
}
