//go:build heavy && linux

package kubernetes

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestManifestsAreCurrentAndHoldNoSecret(t *testing.T) {
	rendered, err := exec.Command(deploy + "/render.sh").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, rendered)
	}
	stored, err := os.ReadFile(deploy + "/kubernetes.yaml")
	must(t, err)
	if string(stored) != string(rendered) {
		t.Error("the manifests differ from the chart: run deploy/render.sh > deploy/kubernetes.yaml")
	}
	if strings.Contains(string(stored), "kind: Secret") {
		t.Error("the manifests hold a Secret")
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		release, set string
		refused      bool
		want         string
	}{
		{"braid", "memory=1.5GiB", false, "--memory=1536MiB"},
		{"braid", "memory=2Gi", false, "limits:\n              memory: 3072Mi"},
		{"braid", "cpu=2", false, `cpu: "2"`},
		{"braid", "userID=1000660000", false, "runAsUser: 1000660000"},
		{"braid", "userID=null", false, "runAsNonRoot: true\n        fsGroupChangePolicy"},
		{"braid", "nodeSelector.disk=ssd,priorityClassName=high", false, "nodeSelector:\n        disk: ssd\n      priorityClassName: high"},
		{"braid", "antiAffinity=preferred", false, "podAntiAffinity:\n          preferred"},
		{"braid", `podLabels.app\.kubernetes\.io/name=other,podLabels.team=a`, false, "app.kubernetes.io/name: braid\n        team: a"},
		{"orders", "replicas=7", false, "orders-braid-2.orders-braid-nodes.$(POD_NAMESPACE).svc.cluster.local\n"},
		{"braid", "image=", true, "--set image="},
		{"braid", "replicas=2", true, "/replicas"},
		{"braid", "replicaCount=5", true, "replicaCount"},
		{"braid", "memory=512", true, "/memory"},
		{"braid", "memory=64Mi", true, "128Mi or more"},
		{"braid", "storage.size=10", true, "/storage/size"},
		{"1st.braid", "replicas=3", true, "release name"},
	} {
		output, err := exec.Command("helm", "template", c.release, chart, "--set", "image=braid:local", "--set", c.set).CombinedOutput()
		if (err != nil) != c.refused || !strings.Contains(string(output), c.want) {
			t.Errorf("%+v: %v: %s", c, err, output)
		}
	}
}
