//go:build heavy && linux

package kubernetes

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos"
	"braid/jepsen/chaos/check"
	"braid/jepsen/chaos/history"
	"braid/jepsen/chaos/report"
	"braid/jepsen/chaos/workload"
	"braid/jepsen/rig"
)

// release is an installation named braid, as its operator and its clients see it.
type release struct {
	*kubelet
	t        *testing.T
	tls      *tls.Config // nil without TLS
	password string
	load     *workload.Workload
	stopped  bool // the workload
}

func (r *release) sh(script string) string {
	r.t.Helper()
	output, err := r.api.run(script)
	if err != nil {
		r.t.Fatalf("%s: %v", script, err)
	}
	return output
}

func (r *release) await(condition func() error) {
	r.t.Helper()
	must(r.t, rig.Eventually(patience, func() error {
		if crashes := r.takeCrashes(); crashes != nil {
			return fmt.Errorf("%w: a container was restarted: %s", rig.ErrExited, crashes[0])
		}
		err := condition()
		if err != nil {
			time.Sleep(syncPeriod)
		}
		return err
	}))
}

func (r *release) pods() []pod {
	r.t.Helper()
	pods, err := list[pod](r.api, core("pods?labelSelector=app.kubernetes.io/component=node"))
	must(r.t, err)
	return pods
}

func (r *release) readyPods() int {
	return len(slices.DeleteFunc(r.pods(), func(p pod) bool { return !p.ready() }))
}

// rolledOut returns an error unless there are so many pods, all ready and of the newest revision.
func (r *release) rolledOut(replicas int) error {
	set, err := get[statefulSet](r.api, "/apis/apps/v1/namespaces/"+namespace+"/statefulsets/braid")
	if err != nil || set.Status.ObservedGeneration < set.Metadata.Generation {
		return errors.Join(err, errors.New("the controller has not seen the StatefulSet"))
	}
	pods := r.pods()
	for _, p := range pods {
		if !p.ready() || p.Metadata.Labels["controller-revision-hash"] != set.Status.UpdateRevision {
			return fmt.Errorf("%s is not ready, or is old", p.Metadata.Name)
		}
	}
	if len(pods) != replicas {
		return fmt.Errorf("there are %d pods, not %d", len(pods), replicas)
	}
	return nil
}

func ask[T any](r *release, command string) (answer T, err error) {
	output, err := r.exec("braid-0", "braid", command, "--json")
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal([]byte(output), &answer)
}

// awaitHealth waits until the pods are the cluster's nodes, each of them leads, and clients can write.
func (r *release) awaitHealth(replicas int) (status rig.Status) {
	r.t.Helper()
	r.await(func() (err error) {
		if err := r.rolledOut(replicas); err != nil {
			return err
		}
		if status, err = ask[rig.Status](r, "status"); err != nil {
			return err
		}
		leaders := map[string]bool{}
		for _, shard := range status.Shards {
			leaders[shard.Leader] = true
		}
		if !status.Balanced || len(status.Nodes) != replicas || len(leaders) != replicas {
			return fmt.Errorf("%d nodes should each lead a shard: %+v", replicas, status)
		}
		return nil
	})
	if now := time.Now(); !r.stopped {
		r.await(func() error { return r.load.WroteSince(now) })
	}
	return status
}

// readPassword is done once, so a password that changed later would lock the clients out.
func (r *release) readPassword() {
	r.t.Helper()
	stored, err := get[secret](r.api, core("secrets/braid"))
	must(r.t, err)
	r.password = string(stored.Data["password"])
}

// serviceAddrs does kube-proxy's job. With no ready pod, a connection is refused.
func (r *release) serviceAddrs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backends) == 0 {
		return []string{rig.HostPort(r.client.Address().String(), 6379)}
	}
	return r.backends
}

// dial follows the names in redirects, and authenticates.
func (r *release) dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	host, port, _ := strings.Cut(addr, ":")
	r.mu.Lock()
	if address, found := r.records[host]; found {
		addr = address.String() + ":" + port
	}
	r.mu.Unlock()
	if conn, err = r.client.Dial(ctx, network, addr); err != nil {
		return nil, err
	}
	if r.tls != nil {
		config := r.tls.Clone()
		if net.ParseIP(host) == nil {
			config.ServerName = host
		}
		conn = tls.Client(conn, config)
	}
	login := rig.NewConn(conn)
	login.Timeout = 5 * time.Second
	if _, err := login.Call("AUTH", r.password); err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.Join(err, conn.Close())}
	}
	return conn, conn.SetDeadline(time.Time{})
}

func (r *release) startWorkload() {
	r.readPassword()
	r.load = workload.Start(workload.Config{
		Addrs: r.serviceAddrs, Dial: r.dial, Dir: filepath.Join(r.rig.Dir, r.rig.NextName("history")),
		Start: time.Now(), Seed: 1, Pause: 4 * chaos.DefaultPause,
	})
	r.t.Cleanup(func() { must(r.t, r.load.Stop()) })
}

// violations stops the workload, reads everything back, and checks the history and the replicas.
func (r *release) violations() (found []check.Violation) {
	r.t.Helper()
	r.stopped = true
	must(r.t, r.load.Stop())
	counts := &report.Report{System: "Braid", Duration: time.Since(r.load.Start)}
	must(r.t, r.load.Each(func(stream history.Stream) (err error) {
		counts.Count(stream.Ops)
		if stream, err = r.load.Conclude(stream); err == nil {
			found = append(found, check.Stream(stream)...)
		}
		return err
	}))
	var status rig.Status
	var digests rig.Verification
	r.await(func() (err error) {
		if status, err = ask[rig.Status](r, "status"); err == nil {
			digests, err = ask[rig.Verification](r, "verify")
		}
		return err
	})
	counts.Violations = append(found, check.Replicas(status, digests, counts.Duration)...)
	r.t.Log(counts.Summary())
	return counts.Violations
}

func (r *release) mustHaveLostNothing() {
	r.t.Helper()
	for _, violation := range r.violations() {
		r.t.Error(violation)
	}
}
