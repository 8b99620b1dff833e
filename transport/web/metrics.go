package web

import (
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"braid/cluster"
	"braid/engine"
)

// maxScrapes bounds the memory that scrapers can hold. They need no password.
const maxScrapes = 16

func serveMetrics(config Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(config.Collectors...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, CoalesceGather: true,
		// While a shard splits, both halves may report a group.
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	})
}

// NodeMetrics collects the figures of a node's replicas, disk and consumer groups.
func NodeMetrics(node *cluster.Node) prometheus.Collector { return nodeCollector{node} }

type nodeCollector struct{ node *cluster.Node }

// Describe sends nothing, which leaves the registry to check each scrape instead.
func (nodeCollector) Describe(chan<- *prometheus.Desc) {}

func (c nodeCollector) Collect(metrics chan<- prometheus.Metric) {
	f, out := c.node.Figures(), sink{metrics: metrics}
	out.flag("braid_ready", "Whether /readyz succeeds.", f.Ready)
	out.gauge("braid_replicas_damaged", "Replicas on this node that wait to be rebuilt.", float64(f.Damaged))
	out.flag("braid_disk_full", "Whether the disk is so full that commands that add data are refused.", f.DiskFull)
	if len(f.Replicas) > 0 { // the disk is measured from then on
		out.gauge("braid_disk_free_bytes", "Room left on the data directory's file system.", float64(f.DiskFreeBytes))
	}
	for name, reachable := range f.Reachable {
		out.with("peer", name).flag("braid_peer_reachable", "Whether another node answers this one.", reachable)
	}
	for _, r := range f.Replicas {
		if r.Shard == nil {
			out.with("shard", "meta").raft(r)
			continue
		}
		shard := out.with("shard", strconv.Itoa(int(r.ID)))
		shard.raft(r)
		shard.state(r.Shard)
		for _, g := range r.Shard.Census.Shown {
			out.with("stream", g.Stream).with("group", g.Group).group(g)
		}
	}
}

func (out sink) raft(r cluster.ReplicaFigures) {
	out.flag("braid_raft_leader", "Whether this replica leads.", r.Leading)
	out.flag("braid_raft_has_leader", "Whether this replica knows a leader.", r.HasLeader)
	out.gauge("braid_raft_term", "The replica's term.", float64(r.Term))
	out.gauge("braid_raft_commit_index", "The last log entry known to be committed.", float64(r.Log.CommitIndex))
	out.gauge("braid_raft_log_bytes", "Disk space of the replica's log.", float64(r.Log.LogBytes))
	out.counter("braid_raft_installs_total", "Snapshots received from a leader and installed.", float64(r.Log.Installs))
	for name, follower := range r.Followers {
		peer := out.with("peer", name)
		peer.gauge("braid_raft_follower_lag_entries", "Log entries that a follower lacks, as its leader knows.", float64(follower.Lag))
		peer.flag("braid_raft_follower_healthy", "Whether a follower votes and has caught up, as its leader knows.", follower.Healthy)
	}
}

func (out sink) state(s *cluster.ShardFigures) {
	out.gauge("braid_raft_applied_index", "The last log entry applied.", float64(s.AppliedIndex))
	out.counter("braid_raft_elections_won_total", "Times that this replica became the leader, by handover too.", float64(s.ElectionsWon))
	out.gauge("braid_shard_keys", "Keys in the replica.", float64(s.Keys))
	out.gauge("braid_shard_disk_bytes", "Disk space of the replica's data, without its log.", float64(s.DiskBytes))
	out.gauge("braid_shard_cache_bytes", "Memory of the replica's decoded keys and groups.", float64(s.CacheBytes))
	if s.Census.TotalsMs == 0 {
		return
	}
	totals := s.Census.Totals
	out.gauge("braid_shard_streams", "Streams in the shard, at the last count.", float64(totals.Streams))
	out.gauge("braid_shard_groups", "Consumer groups in the shard, at the last count.", float64(totals.Groups))
	out.gauge("braid_shard_lag", "The lag of all the shard's groups, at the last count.", float64(totals.Lag))
	out.gauge("braid_shard_pending", "The pending entries of all the shard's groups, at the last count.", float64(totals.Pending))
	out.gauge("braid_shard_counted_timestamp_seconds", "When the last complete count of the shard began.", float64(s.Census.TotalsMs)/1000)
}

func (out sink) group(g engine.GroupFigures) {
	out.gauge("braid_group_lag", "Entries that the group has yet to be given.", float64(g.Lag))
	out.gauge("braid_group_pending", "Entries given to the group and not acknowledged.", float64(g.Pending))
	out.gauge("braid_group_oldest_pending_seconds", "The longest that a consumer has held a pending entry since its last delivery.", float64(g.OldestPendingMs)/1000)
	out.gauge("braid_group_consumers", "Consumers in the group.", float64(g.Consumers))
}

// sink sends metrics that share some labels.
type sink struct {
	metrics       chan<- prometheus.Metric
	names, values []string
}

func (out sink) with(name, value string) sink {
	n := len(out.names)
	return sink{out.metrics, append(out.names[:n:n], name), append(out.values[:n:n], labelValue(value))}
}

// labelValue makes any bytes printable UTF-8, with Go's escapes, so that different names stay different.
func labelValue(name string) string {
	quoted := strconv.QuoteToGraphic(name)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func (out sink) send(name, help string, kind prometheus.ValueType, value float64) {
	out.metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, out.names, nil), kind, value, out.values...)
}

func (out sink) gauge(name, help string, value float64) {
	out.send(name, help, prometheus.GaugeValue, value)
}

func (out sink) counter(name, help string, value float64) {
	out.send(name, help, prometheus.CounterValue, value)
}

func (out sink) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	out.gauge(name, help, value)
}
