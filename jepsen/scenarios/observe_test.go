//go:build heavy

package scenarios

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"braid/jepsen/chaos"
	"braid/jepsen/rig"
)

// defaultMemoryBytes is the default of --memory.
const defaultMemoryBytes = 512 * mib

// get fetches a page of the node's HTTP port.
func (s *scenario) get(n *chaos.Node, path string) (code int, body string, err error) {
	client := http.Client{Timeout: promptly, Transport: &http.Transport{DialContext: s.Client.Dial, DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.HTTPAddr() + path)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// probe is what Kubernetes does.
func (s *scenario) probe(n *chaos.Node, path string) error {
	code, body, err := s.get(n, path)
	return cmp.Or(err, unless(code == http.StatusOK, "%s of %s: %d %s", path, n.Name, code, body))
}

func (s *scenario) aliveButNotReady(n *chaos.Node) error {
	code, _, err := s.get(n, "/readyz")
	return cmp.Or(s.probe(n, "/livez"), err, unless(code == http.StatusServiceUnavailable, "/readyz of %s: %d", n.Name, code))
}

// mustHaveKeptToTheBudget checks the kernel's high-water mark, which misses no spike.
func (s *scenario) mustHaveKeptToTheBudget() {
	s.t.Helper()
	for _, n := range s.Nodes {
		s.must(n.Alive())
		process, err := procfs.NewProc(n.Pid())
		s.must(err)
		status, err := process.NewStatus()
		s.must(err)
		s.t.Logf("%s had at most %d MiB resident", n.Name, status.VmHWM/mib)
		if status.VmHWM > defaultMemoryBytes {
			s.t.Errorf("%s went over its budget of %d MiB", n.Name, defaultMemoryBytes/mib)
		}
	}
}

// repeatedly runs step until it fails or stop is called, which the end of the test also does.
func (s *scenario) repeatedly(step func() error) (stop func()) {
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			if err := step(); err != nil {
				s.t.Error(err)
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		running.Wait()
	})
	s.t.Cleanup(stop)
	return stop
}

// watchBystanders keeps a modest client at work on each address. Until the function that it returns
// is called, none may get an error, lose its connection or wait long, and there may be no election.
func (s *scenario) watchBystanders(addrs ...string) (stop func()) {
	sameTerm := s.watchTerm(s.Nodes[0])
	var stops []func()
	for _, addr := range addrs {
		conn := s.dial(addr)
		conn.Timeout = promptly
		var slowest time.Duration
		stops = append(stops, s.repeatedly(func() error {
			add, began := s.ledger.adds(orders, 1)[0], time.Now()
			replies, err := pipeline(conn, add, words("XREVRANGE %s + - COUNT 1", orders))
			if err == nil {
				s.ledger.record(add, replies[0])
				err = cmp.Or(replies[0].Err(), replies[1].Err())
			}
			if slowest = max(slowest, time.Since(began)); err != nil {
				return fmt.Errorf("a bystander on %s: %w", addr, err)
			}
			return nil
		}), func() { s.t.Logf("the bystander on %s waited at most %v", addr, slowest) })
	}
	return func() {
		s.t.Helper()
		for _, stop := range stops {
			stop()
		}
		if err := sameTerm(); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *scenario) diskBytes(n *chaos.Node) int64 {
	s.t.Helper()
	size, err := rig.DiskBytes(n.Dir)
	s.must(err)
	return size
}
