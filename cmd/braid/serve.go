package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"time"
	"unicode"

	"braid/cluster"
)

type serveCommand struct {
	Dir             string `default:"braid-data" help:"Where the node keeps its data."`
	Name            string `help:"The node's name in the cluster (default: the host name)."`
	Bind            string `default:"127.0.0.1" help:"The IP address that every port listens on."`
	Advertise       string `placeholder:"HOST" help:"The host name or address for peers and clients to use (default: --bind)."`
	AdvertiseClient string `placeholder:"HOST[:PORT]" help:"What to tell clients instead."`
	Join            string `placeholder:"HOST[:PEER-PORT],..." help:"The cluster's founders: the same list on every node, later ones too. Without it, the node is a cluster of one."`
	shardsFlag

	Port      uint16 `default:"7000" help:"The port for Redis Cluster clients."`
	ProxyPort uint16 `default:"6379" help:"The port for plain Redis clients."`
	PeerPort  uint16 `default:"17000" help:"The port for other nodes."`
	HTTPPort  uint16 `default:"8379" name:"http-port" help:"The port for the console, /livez, /readyz and /metrics."`

	Memory memoryBudget `default:"512MiB" help:"The budget for the whole process."`
	passwordFlags
	ClusterSecret     string `help:"What nodes prove to each other. It also encrypts their traffic."`
	ClusterSecretFile string `placeholder:"FILE" help:"Read the cluster secret from this file."`
	tlsFlags

	CheckInterval time.Duration `default:"10m" help:"The least time between background checks of checksums and digests."`
	LogLevel      slog.Level    `default:"info" help:"debug, info, warn or error."`
	CPUProfile    string        `hidden:"" name:"cpu-profile"`
}

type shardsFlag struct {
	Shards int `default:"3" help:"The number of shards of a new cluster, up to ${max_shards}. With 1, any keys can share a transaction on the proxy port."`
}

func (f shardsFlag) Validate() error {
	if f.Shards < 1 || f.Shards > cluster.MaxShards {
		return fmt.Errorf("--shards must be from 1 to %d", cluster.MaxShards)
	}
	return nil
}

func (*serveCommand) Help() string {
	return `A cluster of one, on loopback:

    braid serve

One of three nodes, each on its own machine:

    braid serve --bind 0.0.0.0 --advertise a.example --join a.example,b.example,c.example \
        --password-file password --cluster-secret-file secret

With TLS for clients and HTTP:

    braid serve --tls-cert tls.crt --tls-key tls.key`
}

func (c *serveCommand) Run(ctx context.Context) error {
	plan, err := c.plan()
	if err != nil {
		return err
	}
	ports := binder{addr: plan.node.Bind}
	plan.node.PeerListener = ports.listen("peer-port", c.PeerPort)
	plan.clusterPort = ports.listen("port", c.Port)
	plan.proxyPort = ports.listen("proxy-port", c.ProxyPort)
	plan.httpPort = ports.listen("http-port", c.HTTPPort)
	if ports.err != nil {
		return ports.err
	}
	if c.CPUProfile != "" {
		file, err := os.Create(c.CPUProfile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	c.Memory.limitHeap()
	running, err := plan.start()
	if err != nil {
		return err
	}
	running.serveHTTP(running)
	plan.node.Logger.Info("started", "version", version, "name", plan.node.Name, "port", c.Port, "proxy_port", c.ProxyPort)
	if err := running.wait(ctx); err != nil {
		return restartIfRemoved(err)
	}
	running.handOver()
	return running.stop()
}

// plan checks the flags.
func (c *serveCommand) plan() (p instancePlan, err error) {
	p = instancePlan{memory: c.Memory, node: cluster.Config{
		Dir: c.Dir, Shards: c.Shards, CheckInterval: c.CheckInterval, Logger: newLogger(c.LogLevel),
	}}
	if _, err := os.Stat(filepath.Join(c.Dir, devName(0), "node")); err == nil {
		return p, fmt.Errorf("%s holds the nodes of `braid dev`: run that, or choose another --dir", c.Dir)
	}
	if c.CheckInterval <= 0 {
		return p, errors.New("--check-interval must be more than 0")
	}
	if c.Port == 0 || c.PeerPort == 0 {
		return p, errors.New("--port and --peer-port cannot be 0, since others must know them")
	}
	if p.node.Name, err = c.name(); err != nil {
		return p, err
	}
	if err := c.planAddresses(&p.node); err != nil {
		return p, err
	}
	if p.password, err = c.password(); err != nil {
		return p, err
	}
	if p.node.Secret, err = readSecret("cluster-secret", c.ClusterSecret, c.ClusterSecretFile); err != nil {
		return p, err
	}
	if p.certificate, err = c.openCertificate(p.node.Logger); err != nil {
		return p, err
	}
	if !p.node.Bind.IsLoopback() && (p.password == "" || p.node.Secret == "") {
		return p, fmt.Errorf("--bind %s is open to other machines, so the node needs both --password and --cluster-secret (or their -file forms)", c.Bind)
	}
	return p, nil
}

func (c *serveCommand) name() (name string, err error) {
	if name = strings.TrimSpace(c.Name); name == "" {
		return os.Hostname()
	}
	const longestName = 253
	if len(name) > longestName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }) {
		return "", fmt.Errorf("--name %q must be one word of at most %d bytes", name, longestName)
	}
	return name, nil
}

func (c *serveCommand) planAddresses(node *cluster.Config) (err error) {
	bind := strings.Trim(strings.TrimSpace(c.Bind), "[]")
	if bind == "localhost" {
		bind = "127.0.0.1"
	}
	if node.Bind, err = netip.ParseAddr(bind); err != nil {
		return fmt.Errorf("--bind %q is not an IP address", c.Bind)
	}
	host, peerPort, err := splitAddress(cmp.Or(strings.TrimSpace(c.Advertise), bind), c.PeerPort)
	if err != nil {
		return fmt.Errorf("--advertise: %w", err)
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.IsUnspecified() {
		return fmt.Errorf("nobody can dial %s: give --advertise the host name or address that others reach this node by", host)
	}
	if peerPort != c.PeerPort {
		return errors.New("--advertise takes no port: use --peer-port for peers, and --advertise-client for clients")
	}
	clientHost, clientPort, err := splitAddress(cmp.Or(strings.TrimSpace(c.AdvertiseClient), host), c.Port)
	if err != nil {
		return fmt.Errorf("--advertise-client: %w", err)
	}
	node.PeerAddr, node.ClientHost, node.ClientPort = joinAddress(host, c.PeerPort), clientHost, int(clientPort)
	if node.Join, err = parseAddresses(c.Join, c.PeerPort); err != nil {
		return fmt.Errorf("--join: %w", err)
	}
	return nil
}

func newLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: plainError}))
}

// plainError leaves out the stack traces that Pebble's errors print.
func plainError(_ []string, attr slog.Attr) slog.Attr {
	if err, isError := attr.Value.Any().(error); isError {
		return slog.String(attr.Key, err.Error())
	}
	return attr
}
