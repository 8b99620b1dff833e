//go:build heavy && linux

package kubernetes

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/rig"
)

const (
	deploy  = "../../deploy"
	chart   = deploy + "/chart"
	install = "helm install braid " + chart + " --set image=braid:local"
	upgrade = "helm upgrade braid " + chart + " --reset-then-reuse-values"
)

type step struct {
	name  string
	short bool
	run   func(*release)
}

// Each story builds on its earlier steps. They share a control plane, which is slow to start.
func TestKubernetes(t *testing.T) {
	e := newEngine(t)
	host, err := e.network.NewHost()
	must(t, err)
	k := startKubelet(t, e, startControlPlane(t, e.rig, host))

	story := func(name string, steps ...step) {
		t.Run(name, func(t *testing.T) {
			r := &release{kubelet: k, t: t}
			for _, s := range steps {
				if began := time.Now(); s.short || !testing.Short() {
					t.Log(s.name, "...")
					s.run(r)
					t.Logf("%s: %.1f s", s.name, time.Since(began).Seconds())
				}
			}
		})
		if t.Failed() {
			t.FailNow()
		}
	}
	story("Chart",
		step{"the namespace admits only restricted pods", true, refuseUnrestrictedPod},
		step{"install", true, installChart},
		step{"rolling upgrade", true, rollingUpgrade},
		step{"evict two pods", false, evictTwo},
		step{"delete every pod", true, deleteEveryPod},
		step{"delete a volume", true, deleteVolume},
		step{"grow to five", true, func(r *release) { resize(r, 5) }},
		step{"shrink to three", true, func(r *release) { resize(r, 3) }},
		step{"grow onto drained volumes", false, func(r *release) { resize(r, 5) }},
		step{"scale down without draining, and back", false, scaleDownAndBack},
		step{"fail to drain", false, failToDrain},
		step{"uninstall and install", false, reinstall},
		step{"check", true, (*release).mustHaveLostNothing},
		step{"remove", false, removeChart},
	)
	if testing.Short() {
		return
	}
	story("TLS",
		step{"install", false, installWithTLS},
		step{"shrink to three", false, func(r *release) { resize(r, 3) }},
		step{"check", false, (*release).mustHaveLostNothing},
		step{"remove", false, removeChart},
	)
	story("Manifests",
		step{"apply", false, applyManifests},
		step{"recover from one volume", false, recoverFromOneVolume},
		step{"check", false, (*release).mustHaveLostNothing},
		step{"notice the loss of every volume", false, loseEveryVolume},
		step{"notice Service variables", false, enableServiceLinks},
	)
}

func (r *release) mustRefuse(script, reason string) {
	r.t.Helper()
	if output, err := r.api.run(script); err == nil || !strings.Contains(output, reason) {
		r.t.Fatalf("%s should fail with %q, and printed: %s", script, reason, output)
	}
}

func refuseUnrestrictedPod(r *release) {
	r.mustRefuse("kubectl run plain --image=braid:local", `violates PodSecurity "restricted`)
}

func installChart(r *release) {
	r.sh(install + " --wait")
	r.startWorkload()
	r.awaitHealth(3)
}

// replacingPods fails unless change gives every pod a new address, in the same cluster.
func replacingPods(r *release, change func()) {
	cluster, before := r.awaitHealth(3).Cluster, r.pods()
	change()
	if now := r.awaitHealth(3).Cluster; now != cluster {
		r.t.Fatalf("cluster %s became %s", cluster, now)
	}
	for _, p := range r.pods() {
		if slices.ContainsFunc(before, func(old pod) bool { return old.Status.PodIP == p.Status.PodIP }) {
			r.t.Fatalf("%s has an old address", p.Metadata.Name)
		}
	}
}

func rollingUpgrade(r *release) {
	replacingPods(r, func() {
		r.sh(upgrade + " --set image=braid:next --set memory=256Mi")
		r.await(func() error {
			if ready := r.readyPods(); ready < 2 {
				r.t.Fatalf("only %d pods are ready", ready)
			}
			return r.rolledOut(3)
		})
	})
}

func evictTwo(r *release) {
	evict := func(name string) error {
		return r.api.post(core("pods/"+name+"/eviction"), `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+name+`"}}`)
	}
	r.await(func() error { return evict("braid-0") })
	if err := evict("braid-1"); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		r.t.Fatalf("the budget should refuse a second eviction: %v", err)
	}
	r.awaitHealth(3)
}

func deleteEveryPod(r *release) {
	replacingPods(r, func() { r.sh("kubectl delete pods --all --force --grace-period=0") })
	if !testing.Short() {
		replacingPods(r, func() { r.sh("kubectl delete pods --all") })
	}
}

// The first founder is the one that could found a second cluster.
func deleteVolume(r *release) {
	before := r.awaitHealth(3)
	r.sh("kubectl delete pvc data-braid-0 --wait=false; kubectl delete pod braid-0")
	after := r.awaitHealth(3)
	id := func(s rig.Status) string {
		return s.Nodes[slices.IndexFunc(s.Nodes, func(n rig.NodeStatus) bool { return n.Name == "braid-0" })].ID
	}
	if after.Cluster != before.Cluster || id(after) == id(before) {
		r.t.Fatalf("braid-0 should be a new node of the same cluster:\n%+v\n%+v", before, after)
	}
}

func resize(r *release, replicas int) {
	before := r.pods()[:3]
	r.sh(fmt.Sprint(upgrade, " --set replicas=", replicas))
	r.awaitHealth(replicas)
	if !slices.EqualFunc(before, r.pods()[:3], func(a, b pod) bool { return a.Metadata.UID == b.Metadata.UID }) {
		r.t.Fatal("a pod that stays was restarted")
	}
}

func (r *release) scale(replicas int) {
	r.sh(fmt.Sprint("kubectl scale statefulset braid --replicas=", replicas))
	r.await(func() error { return r.rolledOut(replicas) })
}

// With two of five left, some shard has no majority. The two stay ready and alive all the same.
func scaleDownAndBack(r *release) {
	r.scale(2)
	if output, err := r.exec("braid-0", "braid", "status"); err == nil || !strings.Contains(output, "unreachable") {
		r.t.Fatalf("the status should name the missing nodes: %s", output)
	}
	time.Sleep(4 * time.Second) // longer than the readiness probe's threshold
	must(r.t, r.rolledOut(2))
	r.scale(5)
	r.awaitHealth(5)
}

func failToDrain(r *release) {
	r.scale(1)
	r.mustRefuse(upgrade+" --set replicas=3 --set drainTimeoutSeconds=5", "pre-upgrade hooks failed")
	must(r.t, r.rolledOut(1))
	r.scale(5)
	r.awaitHealth(5)
	// kubectl scale now owns the field. The first try drains the pods all the same, so the hook runs twice.
	r.mustRefuse(upgrade+" --set replicas=3", "conflict")
	r.sh(upgrade + " --set replicas=3 --force-conflicts")
	r.awaitHealth(3)
}

func (r *release) awaitNoPods() {
	r.await(func() error {
		if pods := r.pods(); len(pods) > 0 {
			return errors.New(pods[0].Metadata.Name + " remains")
		}
		return nil
	})
}

func reinstall(r *release) {
	replacingPods(r, func() {
		r.sh("helm uninstall braid")
		r.awaitNoPods()
		r.mustRefuse("helm template braid "+chart+" --set image=braid:local --show-only templates/secret.yaml | kubectl replace -f -", "immutable")
		r.sh(install)
	})
}

func removeChart(r *release) {
	r.sh("helm uninstall braid; kubectl delete pvc,secret -l app.kubernetes.io/instance=braid")
	r.awaitNoPods()
}

func installWithTLS(r *release) {
	dir := filepath.Join(r.rig.Dir, "certificate")
	r.tls = writeCertificate(r.t, dir, "braid."+domain, "*.braid-nodes."+domain)
	r.sh("kubectl create secret generic braid-tls --from-file=" + dir)
	r.sh(install + " --set tlsSecret=braid-tls --set replicas=4")
	r.startWorkload()
	r.awaitHealth(4)
}

func applyManifests(r *release) {
	r.sh(`kubectl create secret generic braid --from-literal=password="$(openssl rand -hex 20)" --from-literal=cluster-secret="$(openssl rand -hex 20)"`)
	r.sh("kubectl apply -f " + deploy + "/kubernetes.yaml")
	r.startWorkload()
	r.awaitHealth(3)
}

// The survivor has every write, since the clients have stopped and the replicas are equal.
func recoverFromOneVolume(r *release) {
	r.mustHaveLostNothing()
	r.scale(0)
	r.sh(`sed -e /--dry-run$/d -e s/data-braid-0/data-braid-1/ ` + deploy + `/recover.yaml | kubectl create -f -
		kubectl wait pod/braid-recover --for=jsonpath='{.status.phase}'=Succeeded --timeout=2m
		kubectl delete pod braid-recover
		kubectl delete pvc data-braid-0 data-braid-2`)
	r.scale(3)
	r.awaitHealth(3)
}

func loseEveryVolume(r *release) {
	r.scale(0)
	r.sh("kubectl delete pvc --all")
	r.scale(3)
	if found := r.violations(); !slices.ContainsFunc(found, func(v check.Violation) bool { return v.Rule == check.NoLoss }) {
		r.t.Fatalf("the check missed the loss: %v", found)
	}
}

func enableServiceLinks(r *release) {
	r.sh(`kubectl patch statefulset braid -p '{"spec": {"template": {"spec": {"enableServiceLinks": true}}}}'`)
	must(r.t, rig.Eventually(patience, func() error {
		if crashes := strings.Join(r.takeCrashes(), "\n"); !strings.Contains(crashes, "BRAID_PORT") {
			return fmt.Errorf("no node stumbled over BRAID_PORT: %s", crashes)
		}
		return nil
	}))
}
