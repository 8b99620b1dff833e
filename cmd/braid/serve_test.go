package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func planOf(t *testing.T, args ...string) (instancePlan, error) {
	var line commandLine
	if _, err := newParser(t.Context(), &line).Parse(append([]string{"serve"}, args...)); err != nil {
		return instancePlan{}, err
	}
	return line.Serve.plan()
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	t.Setenv("BRAID_PEER_PORT", "9000")
	p, err := planOf(t, "--bind", "0.0.0.0", "--advertise", " A.example ", "--advertise-client", "[::1]:70", "--memory", "512mb",
		"--join", "a.example, b.example:1 ,::1,", "--password-file", fileWith(t, "pass word\r\n"), "--cluster-secret", "s\n")
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"a.example:9000", "b.example:1", "[::1]:9000"}; !slices.Equal(p.node.Join, want) || p.node.PeerAddr != want[0] {
		t.Errorf("peer address %q, founders %q", p.node.PeerAddr, p.node.Join)
	}
	if p.password != "pass word" || p.node.Secret != "s" || p.memory != 512e6 || p.node.ClientHost != "::1" || p.node.ClientPort != 70 {
		t.Errorf("got %+v", p)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"--cluster-secret":   {"--bind", "192.0.2.1", "--password", "p"},
		"--password":         {"--bind", "192.0.2.1", "--cluster-secret", "s"},
		"--advertise the":    {"--bind", "::", "--password", "p", "--cluster-secret", "s"},
		"takes no port":      {"--advertise", "a:1"},
		"--bind":             {"--bind", "example.com"},
		"--join":             {"--join", "redis://a:1"},
		"--memory":           {"--memory", "512"},
		"--shards":           {"--shards", "0"},
		"--name":             {"--name", "a\nb"},
		"is empty":           {"--password-file", fileWith(t, "\n")},
		"not both":           {"--password", "p", "--password-file", fileWith(t, "p")},
		"or neither":         {"--tls-cert", "a"},
		"--tls-key: open":    {"--tls-cert", fileWith(t, ""), "--tls-key", "missing"},
		"not its content":    {"--tls-cert=-----BEGIN X", "--tls-key", "b"},
		"--advertise-client": {"--advertise-client", "a:99999"},
	} {
		if _, err := planOf(t, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, which lacks %q", args, err, want)
		}
	}
}
