package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// natsServer keeps all keys as subjects of one stream, so that it has one replication group, as
// the other peers do. Clients connect to that stream's leader.
type natsServer struct {
	*servers
	addrs   map[string]string // by server name
	leader  string            // an address
	created bool
}

const natsConfig = `server_name: %s
listen: %s
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: %s, routes: [%s] }
`

func startNATS(base *servers) (*natsServer, error) {
	binary, err := rig.Build("nats-server", "github.com/nats-io/nats-server/v2")
	if err != nil {
		return nil, err
	}
	ports, err := base.rig.Ports(6)
	if err != nil {
		return nil, err
	}
	addr := func(i int) string { return rig.HostPort(rig.Loopback, ports[i]) }
	routes := fmt.Sprintf(`"nats://%s", "nats://%s", "nats://%s"`, addr(3), addr(4), addr(5))
	s := &natsServer{servers: base, addrs: map[string]string{}, leader: addr(0)}
	for i := range 3 {
		name := base.rig.NextName("nats")
		dir := filepath.Join(base.rig.Dir, name)
		if err := os.WriteFile(dir+".conf", fmt.Appendf(nil, natsConfig, name, addr(i), dir, addr(3+i), routes), 0o600); err != nil {
			return nil, err
		}
		process, err := base.rig.Start(name, nil, binary, "--config", dir+".conf")
		if err != nil {
			return nil, err
		}
		s.processes, s.addrs[name] = append(s.processes, process), addr(i)
	}
	return s, nil
}

// natsAnswer holds the parts of JetStream's answers that are used here.
type natsAnswer struct {
	Error *struct{ Description string }
	State struct {
		Messages int64
		LastSeq  int64 `json:"last_seq"`
	}
	Cluster struct{ Leader string }
}

// api repeats a request until JetStream has the leaders to answer it. All that are made are idempotent.
func (s *natsServer) api(subject, body string) (natsAnswer, error) {
	var answer natsAnswer
	err := rig.Eventually(rig.Patience, func() error {
		conn, err := dialNATS(s.leader)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		conn.publish("$JS.API."+subject, conn.inbox, []byte(body))
		if err := conn.flush(time.Second); err != nil {
			return err
		}
		_, payload, err := conn.receive()
		if err != nil {
			return err
		}
		answer = natsAnswer{}
		if err := json.Unmarshal(payload, &answer); err != nil {
			return err
		}
		if answer.Error != nil || answer.Cluster.Leader == "" {
			return fmt.Errorf("%s: %s", subject, payload)
		}
		return nil
	})
	return answer, err
}

func (s *natsServer) dial(addr string) (*natsConn, error) {
	conn, err := dialNATS(addr)
	if err == nil {
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

func (s *natsServer) createStream(trim trim) error {
	if s.created {
		return nil
	}
	answer, err := s.api("STREAM.CREATE.bench", `{"name":"bench","subjects":["key.*"],"storage":"file","num_replicas":3,`+
		`"max_msgs_per_subject":`+strconv.Itoa(trim.maxLen)+`}`)
	s.leader, s.created = s.addrs[answer.Cluster.Leader], true
	return err
}

func (s *natsServer) appender(keys []string, shape load.Shape, trim trim) (func(int) error, error) {
	if err := s.createStream(trim); err != nil {
		return nil, err
	}
	conn, err := s.dial(s.leader)
	if err != nil {
		return nil, err
	}
	subjects := strings.Fields("key." + strings.Join(keys, " key."))
	source, sent := load.NewSource(shape), 0
	return func(n int) error {
		for range n {
			conn.publish(subjects[sent%len(subjects)], conn.inbox, source.Next().Value)
			sent++
		}
		if err := conn.flush(rig.Patience); err != nil {
			return err
		}
		for range n {
			if err := conn.receiveStored(); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// consumer keeps one large pull open and does not wait for its acknowledgements, which is NATS at its quickest.
func (s *natsServer) consumer(string) (load.Step, error) {
	if err := s.createStream(trim{}); err != nil {
		return nil, err
	}
	answer, err := s.api("CONSUMER.CREATE.bench."+group,
		`{"stream_name":"bench","config":{"durable_name":"`+group+`","ack_policy":"explicit","max_ack_pending":-1}}`)
	if err != nil {
		return nil, err
	}
	conn, err := s.dial(s.addrs[answer.Cluster.Leader])
	if err != nil {
		return nil, err
	}
	conn.publish("$JS.API.CONSUMER.MSG.NEXT.bench."+group, conn.inbox, []byte(`{"batch":1000000000}`))
	return func() (int, error) {
		if conn.in.Buffered() == 0 {
			if err := conn.flush(rig.Patience); err != nil {
				return 0, err
			}
		}
		ackSubject, payload, err := conn.receive()
		if err == nil && len(payload) != load.Usual.Entry.Bytes() {
			err = fmt.Errorf("expected an entry, got %q", payload)
		}
		conn.publish(string(ackSubject), "", nil)
		return 1, err
	}, nil
}

func (s *natsServer) count([][]string) (added, kept int64, err error) {
	answer, err := s.api("STREAM.INFO.bench", "")
	return answer.State.LastSeq, answer.State.Messages, err
}
