//go:build heavy && linux

package kubernetes

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"braid/internal/wake"
	"braid/jepsen/rig"
)

const (
	nodeName   = "machine"
	domain     = namespace + ".svc.cluster.local"
	syncPeriod = 250 * time.Millisecond
)

// kubelet runs every pod of the namespace, and keeps DNS equal to the endpoints.
type kubelet struct {
	*engine
	api *controlPlane
	t   *testing.T

	mu        sync.Mutex
	sandboxes map[string]*sandbox   // of running pods, by name
	records   map[string]netip.Addr // what DNS answers
	backends  []string              // the ready RESP ports behind Services with a cluster IP
	crashes   []string              // the logs of containers that had to be restarted
}

func startKubelet(t *testing.T, e *engine, api *controlPlane) *kubelet {
	k := &kubelet{engine: e, api: api, t: t, sandboxes: map[string]*sandbox{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	workers := map[string]*podWorker{}
	running.Go(func() {
		for wake.Sleep(t.Context(), syncPeriod) {
			if err := errors.Join(k.syncPods(workers, &running), k.syncEndpoints()); err != nil {
				t.Log("kubelet:", err)
			}
		}
	})
	return k
}

func (k *kubelet) syncPods(workers map[string]*podWorker, running *sync.WaitGroup) error {
	pods, err := list[pod](k.api, core("pods"))
	if err != nil {
		return err
	}
	for uid, w := range workers {
		if !slices.ContainsFunc(pods, func(p pod) bool { return p.Metadata.UID == uid }) {
			w.kill()
			<-w.done // before its successor takes the volume
			delete(workers, uid)
		}
	}
	for _, p := range pods {
		w := workers[p.Metadata.UID]
		if w == nil {
			w = newPodWorker(k, p)
			workers[p.Metadata.UID] = w
			running.Go(w.run)
		}
		if p.Metadata.DeletionTimestamp != "" {
			w.terminate()
		}
	}
	return nil
}

func (k *kubelet) syncEndpoints() error {
	all, err := list[endpointSlice](k.api, "/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices")
	if err != nil {
		return err
	}
	records, backends := map[string]netip.Addr{}, []string{}
	for _, slice := range all {
		_, headless := slice.Metadata.Labels["service.kubernetes.io/headless"]
		for _, endpoint := range slice.Endpoints {
			if !endpoint.Conditions.Ready {
				continue
			}
			address := inNetwork(127, netip.MustParseAddr(endpoint.Addresses[0]))
			if headless {
				records[endpoint.Hostname+"."+slice.Metadata.Labels["kubernetes.io/service-name"]+"."+domain] = address
				continue
			}
			for _, port := range slice.Ports {
				if port.Name != "http" {
					backends = append(backends, rig.HostPort(address.String(), port.Port))
				}
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, names := range []map[string]netip.Addr{k.records, records} {
		for name := range names {
			k.dns.Set(name, records[name])
		}
	}
	k.records, k.backends = records, backends
	return nil
}

// inNetwork translates between a pod's real address and the one that the API server knows.
func inNetwork(firstByte byte, address netip.Addr) netip.Addr {
	bytes := address.As4()
	bytes[0] = firstByte
	return netip.AddrFrom4(bytes)
}

func (k *kubelet) exec(podName string, command ...string) (string, error) {
	k.mu.Lock()
	s := k.sandboxes[podName]
	k.mu.Unlock()
	if s == nil {
		return "", errors.New(podName + " has never run")
	}
	return s.exec(command...)
}

// takeCrashes returns the logs of the containers that have been restarted since the last call.
func (k *kubelet) takeCrashes() (logs []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	logs, k.crashes = k.crashes, nil
	return logs
}
