//go:build heavy && linux

package kubernetes

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"braid/internal/wake"
	"braid/jepsen/rig"
)

// podWorker takes one pod, which has one container, from creation to deletion.
type podWorker struct {
	*kubelet
	pod       pod
	container container
	sandbox   *sandbox

	// wanted ends when the pod is deleted, and alive when its grace ends too.
	wanted, alive   context.Context
	terminate, kill context.CancelFunc
	done            chan struct{}
}

func newPodWorker(k *kubelet, p pod) *podWorker {
	w := &podWorker{kubelet: k, pod: p, container: p.Spec.Containers[0], done: make(chan struct{})}
	w.alive, w.kill = context.WithCancel(k.t.Context())
	w.wanted, w.terminate = context.WithCancel(w.alive)
	return w
}

func (w *podWorker) path() string { return core("pods/" + w.pod.Metadata.Name) }

func (w *podWorker) run() {
	defer close(w.done)
	var command []string
	w.retry(w.wanted, w.schedule)
	w.retry(w.wanted, func() (err error) {
		command, err = w.prepare()
		return err
	})
	for w.wanted.Err() == nil {
		w.report("Running", false)
		process, err := w.sandbox.start(w.pod.Metadata.Name, command...)
		if err != nil {
			w.t.Error(err)
			return
		}
		w.supervise(process)
		if code, _ := process.Wait(rig.Patience); w.wanted.Err() != nil || w.pod.Spec.RestartPolicy == "Never" {
			w.report(map[bool]string{true: "Succeeded", false: "Failed"}[code == 0], false)
			break
		}
		w.mu.Lock()
		w.crashes = append(w.crashes, process.Alive().Error())
		w.mu.Unlock()
		wake.Sleep(w.wanted, time.Second)
	}
	<-w.wanted.Done()
	if w.sandbox != nil {
		w.retry(w.t.Context(), w.sandbox.unplug)
	}
	w.retry(w.alive, func() error {
		_, err := w.api.request(http.MethodDelete, w.path(), `{"gracePeriodSeconds": 0, "preconditions": {"uid": "`+w.pod.Metadata.UID+`"}}`)
		return err
	})
}

func (w *podWorker) retry(ctx context.Context, step func() error) {
	for ctx.Err() == nil {
		err := step()
		if err == nil {
			return
		}
		if wake.Sleep(ctx, time.Second) {
			w.t.Logf("kubelet: %s: %v", w.pod.Metadata.Name, err)
		}
	}
}

// schedule waits for the pod's claims, as the scheduler does.
func (w *podWorker) schedule() error {
	for _, v := range w.pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := w.claim(v)
		if err != nil {
			return err
		}
		if claim.DeletionTimestamp != "" {
			return errors.New("its claim is being deleted")
		}
	}
	return w.api.post(w.path()+"/binding",
		fmt.Sprintf(`{"metadata": {"name": %q, "uid": %q}, "target": {"name": %q}}`, w.pod.Metadata.Name, w.pod.Metadata.UID, nodeName))
}

func (w *podWorker) report(phase string, ready bool) {
	w.retry(w.alive, func() error {
		_, err := w.api.request(http.MethodPatch, w.path()+"/status", fmt.Sprintf(`{"metadata": {"uid": %q}, "status": {
			"phase": %q, "podIP": %[3]q, "podIPs": [{"ip": %[3]q}],
			"conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`,
			w.pod.Metadata.UID, phase, inNetwork(10, w.sandbox.host.Address()),
			map[bool]string{true: "True", false: "False"}[ready], time.Now().Format(time.RFC3339)))
		return err
	})
}

// supervise returns once the container has ended, by itself, by a probe or by the pod's deletion.
func (w *podWorker) supervise(process *rig.Process) {
	defer process.Kill()
	ctx, stop := context.WithCancel(w.wanted)
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		w.probeUntilDead(ctx)
	}()
	select {
	case <-process.Exited():
	case <-probed:
	}
	stop()
	<-probed

	grace, cancel := context.WithTimeout(w.alive, time.Duration(w.pod.Spec.TerminationGracePeriodSeconds)*time.Second)
	defer cancel()
	if !process.Running() || !wake.Sleep(grace, time.Duration(w.container.Lifecycle.PreStop.Sleep.Seconds)*time.Second) {
		return
	}
	_ = process.Signal(syscall.SIGTERM) // fails only if it has just ended
	select {
	case <-process.Exited():
	case <-grace.Done():
		if w.alive.Err() == nil {
			w.t.Errorf("%s outlasted its grace period", w.pod.Metadata.Name)
		}
	}
}

func (w *podWorker) probeUntilDead(ctx context.Context) {
	started := false
	w.watch(ctx, w.container.StartupProbe, func(passing bool) bool {
		started = passing
		return false
	})
	if !started {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		w.watch(ctx, w.container.LivenessProbe, func(passing bool) bool { return passing })
	}()
	ready := false
	w.watch(ctx, w.container.ReadinessProbe, func(passing bool) bool {
		if ready != passing {
			ready = passing
			w.report("Running", ready)
		}
		return true
	})
	<-ctx.Done()
}

// watch gives a probe's verdicts to carryOn, until that returns false. A missing probe passes.
func (w *podWorker) watch(ctx context.Context, p *probe, carryOn func(passing bool) bool) {
	if p == nil {
		if carryOn(true) {
			<-ctx.Done()
		}
		return
	}
	for failures := 0; ctx.Err() == nil; wake.Sleep(ctx, time.Duration(p.PeriodSeconds)*time.Second) {
		if failures++; w.passes(ctx, p) {
			failures = 0
		}
		if ctx.Err() == nil && (failures == 0 || failures >= p.FailureThreshold) && !carryOn(failures == 0) {
			return
		}
	}
}

func (w *podWorker) passes(ctx context.Context, p *probe) bool {
	ports := w.container.Ports
	port := ports[slices.IndexFunc(ports, func(port namedPort) bool { return port.Name == p.HTTPGet.Port })].ContainerPort
	url := strings.ToLower(p.HTTPGet.Scheme) + "://" + rig.HostPort(w.sandbox.host.Address().String(), port) + p.HTTPGet.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	request.Host = rig.HostPort(inNetwork(10, w.sandbox.host.Address()).String(), port)
	// The kubelet verifies no certificate.
	client := http.Client{Timeout: time.Duration(p.TimeoutSeconds) * time.Second, Transport: &http.Transport{
		DialContext: w.client.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	response, err := client.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
}
