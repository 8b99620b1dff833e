package resp

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"braid/engine"
	"braid/engine/reply"
)

// keyspaceTime is how long INFO waits for shards. Clients send it to see whether a node is up.
const keyspaceTime = 250 * time.Millisecond

// figures is text in the form of INFO.
type figures struct{ strings.Builder }

func (f *figures) add(name, value string) { f.WriteString(name + ":" + value + "\r\n") }

func (f *figures) count(name string, value int64) { f.add(name, strconv.FormatInt(value, 10)) }

var infoSections = []struct {
	title string
	write func(c *conn, f *figures)
}{
	{"Server", (*conn).infoServer},
	{"Clients", (*conn).infoClients},
	{"Memory", (*conn).infoMemory},
	{"Persistence", (*conn).infoPersistence},
	{"Stats", (*conn).infoStats},
	{"Replication", (*conn).infoReplication},
	{"Cluster", (*conn).infoCluster},
	{"Keyspace", (*conn).infoKeyspace},
}

func (c *conn) info(w *reply.Writer, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return is(arg, name) })
	}
	all := len(args) == 1 || asked("default") || asked("all") || asked("everything")
	var f figures
	for _, section := range infoSections {
		if !all && !asked(strings.ToLower(section.title)) {
			continue
		}
		if f.Len() > 0 {
			f.WriteString("\r\n")
		}
		f.WriteString("# " + section.title + "\r\n")
		section.write(c, &f)
	}
	w.Text(f.String())
	return nil
}

func (c *conn) port() string {
	_, port, _ := net.SplitHostPort(c.socket.LocalAddr().String())
	return port
}

func (c *conn) infoServer(f *figures) {
	uptime := int64(time.Since(c.server.started).Seconds())
	f.add("redis_version", redisVersion)
	f.add("braid_version", c.server.version)
	f.add("redis_mode", c.mode())
	f.add("os", runtime.GOOS+" "+runtime.GOARCH)
	f.count("arch_bits", strconv.IntSize)
	f.count("process_id", int64(os.Getpid()))
	f.add("tcp_port", c.port())
	f.count("server_time_usec", time.Now().UnixMicro())
	f.count("uptime_in_seconds", uptime)
	f.count("uptime_in_days", uptime/(24*60*60))
}

func (c *conn) infoClients(f *figures) {
	f.count("connected_clients", int64(len(c.server.connections())))
	f.count("maxclients", int64(c.server.maxClients))
	f.count("blocked_clients", c.server.stats.blocked.Load())
}

func (c *conn) infoMemory(f *figures) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	f.count("used_memory", int64(heap[0].Value.Uint64()))
	f.add("used_memory_human", strings.NewReplacer(" ", "", "iB", "").Replace(humanize.IBytes(heap[0].Value.Uint64())))
	f.count("mem_clients_normal", int64(c.server.budget.used()))
	f.add("maxmemory_policy", "noeviction")
}

func (c *conn) infoPersistence(f *figures) {
	f.count("loading", 0) // commands wait for a shard that is not ready
	f.count("aof_enabled", 1)
}

func (c *conn) infoStats(f *figures) {
	s := c.server
	c.publish()
	s.mu.Lock()
	f.count("total_connections_received", s.lastID)
	s.mu.Unlock()
	f.count("total_commands_processed", s.stats.commands.Load())
	f.count("total_net_input_bytes", s.stats.bytesIn.Load())
	f.count("total_net_output_bytes", s.stats.bytesOut.Load())
	f.count("rejected_connections", s.stats.rejected.Load())
	f.count("evicted_clients", s.stats.evicted.Load())
}

func (c *conn) infoReplication(f *figures) {
	var applied uint64
	for _, index := range c.server.node.AppliedIndexes() {
		applied += index
	}
	f.add("role", "master")
	f.count("master_repl_offset", int64(applied))
}

func (c *conn) infoCluster(f *figures) {
	if c.isProxy() {
		f.count("cluster_enabled", 0)
	} else {
		f.count("cluster_enabled", 1)
	}
}

func (c *conn) infoKeyspace(f *figures) {
	topology := c.server.node.Topology()
	if topology == nil {
		return
	}
	defer c.dropRuns()
	c.routedBy = topology
	command, args := engine.KeyspaceInfo()
	for _, shard := range c.covered(topology) {
		c.addAnywhere(shard.ID, command, args)
	}
	c.batch.reads = 0 // the replies are tiny, and INFO must answer when memory is short
	ctx, cancel := context.WithTimeout(c.ctx, keyspaceTime)
	defer cancel()
	if c.launch(ctx) != nil {
		return
	}
	var keys, expires int
	for _, r := range c.batch.runs {
		if r.resharded() {
			c.dropRuns()
			c.infoKeyspace(f)
			return
		}
		if r.err != nil {
			return
		}
		counts := readReply(r)
		counts.header()
		keys += counts.header().n
		expires += counts.header().n
		counts.close()
	}
	if keys > 0 {
		f.add("db0", fmt.Sprintf("keys=%d,expires=%d", keys, expires))
	}
}
