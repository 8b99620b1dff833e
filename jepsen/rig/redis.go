package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Slots is the number of hash slots.
const Slots = 16384

// Redis is a running redis-server, found on PATH.
type Redis struct {
	*Process
	Addr string
	Port int

	busPort int
}

// StartRedis starts a server that saves nothing, unless flags such as "--appendonly", "yes" say so.
func (r *Rig) StartRedis(flags ...string) (*Redis, error) {
	ports, err := r.Ports(2)
	if err != nil {
		return nil, err
	}
	name := r.NextName("redis")
	dir := filepath.Join(r.Dir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	process, err := r.Start(name, nil, append([]string{
		"redis-server", "--bind", Loopback, "--port", strconv.Itoa(ports[0]), "--cluster-port", strconv.Itoa(ports[1]),
		"--dir", dir, "--save", "", "--repl-diskless-sync-delay", "0",
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	server := &Redis{Process: process, Addr: HostPort(Loopback, ports[0]), Port: ports[0], busPort: ports[1]}
	return server, server.await("loading:0", "INFO", "persistence")
}

// StartReplicatedRedis returns a primary followed by its replicas, all in step and with the same flags.
func (r *Rig) StartReplicatedRedis(replicas int, flags ...string) ([]*Redis, error) {
	primary, err := r.StartRedis(flags...)
	if err != nil {
		return nil, err
	}
	servers := []*Redis{primary}
	for range replicas {
		replica, err := r.StartRedis(slices.Concat(flags, []string{"--replicaof", Loopback, strconv.Itoa(primary.Port)})...)
		if err != nil {
			return nil, err
		}
		servers = append(servers, replica)
	}
	for _, replica := range servers[1:] {
		if err := replica.await("master_link_status:up", "INFO", "replication"); err != nil {
			return nil, err
		}
		// Until this first rewrite ends, a replica syncs nothing to disk.
		if err := replica.AwaitRewrite(); err != nil {
			return nil, err
		}
	}
	return servers, primary.await(strconv.Itoa(replicas), "WAIT", strconv.Itoa(replicas), "100")
}

// StartRedisCluster starts masters without replicas, and splits the slots evenly between them.
func (r *Rig) StartRedisCluster(masters int, flags ...string) ([]*Redis, error) {
	var servers []*Redis
	for i := range masters {
		server, err := r.StartRedis(append([]string{"--cluster-enabled", "yes"}, flags...)...)
		if err != nil {
			return nil, err
		}
		first, last := i*Slots/masters, (i+1)*Slots/masters-1
		if _, err := Call(server.Addr, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return nil, err
		}
		for _, other := range servers {
			if _, err := Call(server.Addr, "CLUSTER", "MEET", Loopback, strconv.Itoa(other.Port), strconv.Itoa(other.busPort)); err != nil {
				return nil, err
			}
		}
		servers = append(servers, server)
	}
	for _, server := range servers {
		if err := server.await("cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

// AwaitRewrite waits until the server is not rewriting its append-only file.
func (s *Redis) AwaitRewrite() error {
	return s.await("aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0", "INFO", "persistence")
}

// await repeats a command until its reply contains want.
func (s *Redis) await(want string, args ...string) error {
	return Eventually(Patience, func() error {
		if err := s.Alive(); err != nil {
			return err
		}
		reply, err := Call(s.Addr, args...)
		if err == nil && !strings.Contains(reply.Text, want) {
			return fmt.Errorf("%s: %v does not say %q", s.Name, args, want)
		}
		return err
	})
}
