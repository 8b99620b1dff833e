package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

const group = "workers"

// respServer is Braid or Redis. Work cannot tell them apart.
type respServer struct {
	*servers
	addrOf func(key string) string
	// wholeAddr answers for every key.
	wholeAddr string
	wait      bool
}

func startBraid(base *servers, p peer, profilePrefix string) (*respServer, error) {
	options := rig.Options{Shards: 1}
	if p == braidSharded {
		options.Shards = 3
	}
	cluster, err := base.rig.NewCluster(options)
	if err != nil {
		return nil, err
	}
	if profilePrefix != "" {
		for _, node := range cluster.Nodes {
			node.Flags = append(node.Flags, "--cpu-profile", node.Dir+".prof")
		}
	}
	if err := cluster.Start(); err != nil {
		return nil, err
	}
	if err := cluster.WaitBalanced(); err != nil {
		return nil, err
	}
	status, err := cluster.Status()
	if err != nil {
		return nil, err
	}
	leaderOf := func(key string) *rig.Node { return cluster.Node(status.ShardOf(key).Leader) }
	leader := leaderOf("")
	followers := cluster.Others(leader)
	s := &respServer{servers: base, wholeAddr: leader.ProxyAddr(), addrOf: func(key string) string { return leaderOf(key).Addr() }}
	if p == braidProxy {
		s.addrOf = func(string) string { return followers[0].ProxyAddr() }
	}
	for _, node := range cluster.Nodes {
		s.processes = append(s.processes, node.Process)
	}
	s.settle = cluster.WaitHealthy
	if profilePrefix != "" {
		s.stop = func() error {
			return errors.Join(saveProfile(followers[0], profilePrefix+"follower-1.prof"),
				saveProfile(leader, profilePrefix+"leader.prof"), saveProfile(followers[1], profilePrefix+"follower-2.prof"))
		}
	}
	return s, nil
}

func saveProfile(node *rig.Node, path string) error {
	if err := node.Stop(); err != nil {
		return err
	}
	profile, err := os.ReadFile(node.Dir + ".prof")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, profile, 0o644))
}

func startRedis(base *servers, p peer) (*respServer, error) {
	// By default a replica that falls behind is dropped and resynchronised, which would slow Redis.
	replicas, flags := 2, []string{"--appendonly", "yes", "--client-output-buffer-limit", "replica 0 0 0"}
	switch p {
	case redisDurable:
		flags = append(flags, "--appendfsync", "always")
	case redisNoWait:
		flags = append(flags, "--appendfsync", "everysec")
	default:
		replicas, flags = 0, nil
	}
	all, err := base.rig.StartReplicatedRedis(replicas, flags...)
	if err != nil {
		return nil, err
	}
	for _, server := range all {
		base.processes = append(base.processes, server.Process)
	}
	base.inMemory = true
	base.settle = func() error { return load.Each(len(all), func(i int) error { return all[i].AwaitRewrite() }) }
	addr := all[0].Addr
	return &respServer{servers: base, wholeAddr: addr, addrOf: func(string) string { return addr }, wait: p == redisDurable}, nil
}

func (s *respServer) dial(key string) (*load.Conn, error) {
	conn, err := load.Dial(s.addrOf(key))
	if err != nil {
		return nil, err
	}
	conn.Wait = s.wait
	s.conns = append(s.conns, conn)
	return conn, nil
}

func (s *respServer) call(key string, args ...string) (rig.Reply, error) {
	return rig.Call(s.addrOf(key), args...)
}

func (s *respServer) appender(keys []string, shape load.Shape, trim trim) (func(int) error, error) {
	conn, err := s.dial(keys[0])
	if err != nil {
		return nil, err
	}
	var options []string
	if trim.maxLen > 0 {
		options = []string{"MAXLEN", strconv.Itoa(trim.maxLen)}
	}
	if trim.approximate {
		options = slices.Insert(options, 1, "~")
	}
	return load.NewAppender(conn, keys, shape, options...).Append, nil
}

func (s *respServer) consumer(key string) (load.Step, error) {
	if _, err := s.call(key, "XGROUP", "CREATE", key, group, "0", "MKSTREAM"); err != nil {
		return nil, err
	}
	conn, err := s.dial(key)
	if err != nil {
		return nil, err
	}
	return load.NewConsumer(conn, key, group, "reader", "COUNT", "100", "BLOCK", "0").Read, nil
}

func (s *respServer) count(lanes [][]string) (added, kept int64, err error) {
	for _, keys := range lanes {
		conn, err := rig.Dial(s.addrOf(keys[0]))
		if err != nil {
			return 0, 0, err
		}
		s.conns = append(s.conns, conn)
		for batch := range slices.Chunk(keys, 500) {
			for _, key := range batch {
				conn.Queue("XINFO", "STREAM", key)
			}
			if err := conn.Flush(); err != nil {
				return 0, 0, err
			}
			for _, key := range batch {
				info, err := conn.Receive()
				if err = errors.Join(err, info.Err()); err != nil {
					return 0, 0, fmt.Errorf("XINFO STREAM %s: %w", key, err)
				}
				added += info.Field("entries-added").Int()
				kept += info.Field("length").Int()
			}
		}
	}
	return added, kept, nil
}
