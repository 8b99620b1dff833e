package main

import (
	"errors"
	"io"
	"slices"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// A peer is a way to set up servers.
type peer string

const (
	braid        peer = "braid"        // three nodes, one shard
	braidSharded peer = "braid-3"      // three nodes, three shards
	braidProxy   peer = "braid-proxy"  // one shard, reached through a follower's proxy port
	braidPlain   peer = "braid-plain"  // one shard, doing the row's work with the commands of Redis
	redisDurable peer = "redis"        // two replicas, appendfsync always, WAIT 1 0 after each pipeline
	redisNoWait  peer = "redis-nowait" // two replicas, appendfsync everysec
	redisAlone   peer = "redis-alone"  // no replica and no file, which is all that reading needs
	natsDurable  peer = "nats"         // JetStream, three replicas, sync_interval always

	allPeers = "braid,braid-3,braid-proxy,braid-plain,redis,redis-nowait,redis-alone,nats"
)

func (p peer) isBraid() bool {
	return slices.Contains([]peer{braid, braidSharded, braidProxy, braidPlain}, p)
}

// server is a running peer, as far as the work that all peers can do needs it.
type server interface {
	// appender opens a connection that appends to keys in turn, n entries in a pipeline.
	appender(keys []string, shape load.Shape, trim trim) (func(n int) error, error)
	// consumer opens a connection that waits for entries in a new group, and acknowledges them.
	consumer(key string) (load.Step, error)
	// count returns how many entries the streams have ever taken, and how many they hold.
	count(lanes [][]string) (added, kept int64, err error)
	base() *servers
}

// servers is what every peer has.
type servers struct {
	rig       *rig.Rig
	processes []*rig.Process
	conns     []io.Closer
	// inMemory says that the data must fit in memory.
	inMemory bool
	// settle waits for background work that would be charged to the run; stop ends gracefully.
	settle, stop func() error
}

func (s *servers) base() *servers { return s }

func (s *servers) close() error {
	for _, conn := range s.conns {
		_ = conn.Close()
	}
	return errors.Join(s.stop(), s.rig.Close())
}

// start runs the peer's servers. Braid's nodes write CPU profiles if there is a prefix for their names.
func (p peer) start(profilePrefix string) (server, error) {
	r, err := rig.New()
	if err != nil {
		return nil, err
	}
	nothing := func() error { return nil }
	base := &servers{rig: r, settle: nothing, stop: nothing}
	var started server
	switch {
	case p.isBraid():
		started, err = startBraid(base, p, profilePrefix)
	case p == natsDurable:
		started, err = startNATS(base)
	default:
		started, err = startRedis(base, p)
	}
	if err != nil {
		return nil, errors.Join(err, errors.New(r.Logs()), r.Close())
	}
	return started, nil
}
