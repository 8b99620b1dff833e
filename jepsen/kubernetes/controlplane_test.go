//go:build heavy && linux

package kubernetes

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

const (
	namespace = "streams"
	apiAddr   = "127.0.0.1:6443"
	// patience is for what takes seconds on an idle machine.
	patience = 5 * time.Minute
)

var errNotFound = errors.New("not found")

// controlPlane is Kubernetes without nodes. Its ports are reachable only from its own host.
type controlPlane struct {
	rig        *rig.Rig
	host       *network.Host
	kubeconfig string
	token      string
	client     *http.Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startControlPlane(t *testing.T, r *rig.Rig, host *network.Host) *controlPlane {
	t.Helper()
	dir := filepath.Join(r.Dir, "control")
	file := func(name string) string { return filepath.Join(dir, name) }
	c := &controlPlane{rig: r, host: host, kubeconfig: file("kubeconfig"), token: rand.Text()}
	c.client = &http.Client{Timeout: rig.Patience, Transport: &http.Transport{
		DialContext: host.Dial, TLSClientConfig: writeCertificate(t, dir, "localhost"),
	}}
	must(t, os.WriteFile(file("tokens"), []byte(c.token+",admin,admin,system:masters\n"), 0o600))
	must(t, os.WriteFile(c.kubeconfig, fmt.Appendf(nil, `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin, namespace: %s}}]
clusters: [{name: test, cluster: {server: "https://%s", tls-server-name: localhost, certificate-authority: ca.crt}}]
users: [{name: admin, user: {token: %q}}]
`, namespace, apiAddr, c.token), 0o600))

	var servers []*rig.Process
	start := func(argv ...string) {
		must(t, host.Do(func() error {
			server, err := r.Start(argv[0], []string{"GOGC=400"}, argv...)
			servers = append(servers, server)
			return err
		}))
	}
	await := func(path string) {
		must(t, rig.Eventually(patience, func() error {
			for _, server := range servers {
				if err := server.Alive(); err != nil {
					return err
				}
			}
			time.Sleep(200 * time.Millisecond)
			_, err := c.request(http.MethodGet, path, "")
			return err
		}))
	}
	start("etcd", "--data-dir", file("etcd"))
	start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--enable-priority-and-fairness=false",
		"--tls-cert-file="+file("tls.crt"), "--tls-private-key-file="+file("tls.key"),
		"--token-auth-file="+file("tokens"), "--authorization-mode=AlwaysAllow", "--service-account-issuer=https://localhost",
		"--service-account-key-file="+file("tls.crt"), "--service-account-signing-key-file="+file("tls.key"))
	await("/readyz")
	start("kube-controller-manager", "--kubeconfig="+c.kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=statefulset,job,endpointslice,disruption,garbagecollector,serviceaccount,pvc-protection")
	must(t, c.post("/api/v1/nodes", `{"metadata": {"name": "`+nodeName+`"}}`))
	must(t, c.post("/api/v1/namespaces",
		`{"metadata": {"name": "`+namespace+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`))
	await(core("serviceaccounts/default"))
	return c
}

func core(path string) string { return "/api/v1/namespaces/" + namespace + "/" + path }

func (c *controlPlane) request(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, "https://"+apiAddr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", path, errNotFound)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("%s %s: %s", method, path, bytes.TrimSpace(answer))
	}
	return answer, err
}

func (c *controlPlane) post(path, body string) error {
	_, err := c.request(http.MethodPost, path, body)
	return err
}

func get[T any](c *controlPlane, path string) (object T, err error) {
	answer, err := c.request(http.MethodGet, path, "")
	if err != nil {
		return object, err
	}
	return object, json.Unmarshal(answer, &object)
}

func list[T any](c *controlPlane, path string) ([]T, error) {
	all, err := get[struct{ Items []T }](c, path)
	return all.Items, err
}

// run runs a script in which helm and kubectl reach this control plane, and only it.
func (c *controlPlane) run(script string) (output string, err error) {
	var process *rig.Process
	home := filepath.Dir(c.kubeconfig)
	if err := c.host.Do(func() error {
		process, err = c.rig.Start("shell", []string{"KUBECONFIG=" + c.kubeconfig, "HOME=" + home}, "sh", "-ec", script)
		return err
	}); err != nil {
		return "", err
	}
	return finish(process)
}

// finish waits for a command, and returns what it printed. Any exit code but 0 is an error.
func finish(process *rig.Process) (string, error) {
	defer process.Kill()
	code, err := process.Wait(2 * patience)
	if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, process.Log())
	}
	return process.Log(), err
}
