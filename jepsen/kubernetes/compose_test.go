//go:build heavy && linux

package kubernetes

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// Compose reads the file. Its services then run in sandboxes, with what the Dockerfile would give them.
func TestCompose(t *testing.T) {
	e := newEngine(t)
	config := func(variables string) ([]byte, error) {
		file := filepath.Join(e.rig.Dir, "env")
		must(t, os.WriteFile(file, []byte(variables), 0o600))
		return exec.Command("docker-compose", "--env-file", file, "-f", deploy+"/compose.yaml", "config", "--format", "json").CombinedOutput()
	}
	if output, err := config(""); err == nil || !strings.Contains(string(output), "deploy/.env") {
		t.Fatalf("Compose should ask for the secrets: %v: %s", err, output)
	}
	output, err := config("BRAID_PASSWORD=a-password-for-the-test\nBRAID_CLUSTER_SECRET=a-cluster-secret-for-the-test\n")
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Source, Target string }
			Healthcheck struct{ Test []string }
		}
	}
	if err := errors.Join(err, json.Unmarshal(output, &project)); err != nil || len(project.Services) != 3 {
		t.Fatalf("%v: %s", err, output)
	}

	sandboxes := map[string]*sandbox{}
	for name, service := range project.Services {
		s, err := e.newSandbox(name, "options ndots:0")
		must(t, err)
		sandboxes[name] = s
		e.dns.Set(name, s.host.Address())
		for variable, value := range service.Environment {
			s.env = append(s.env, variable+"="+value)
		}
		for _, v := range service.Volumes {
			dir := filepath.Join(e.rig.Dir, v.Source)
			must(t, errors.Join(os.Mkdir(dir, 0o755), os.Chown(dir, s.user, s.group), s.mount(mount{dir, v.Target, false})))
		}
		_, err = s.start(name, append([]string{"braid"}, service.Command...)...)
		must(t, err)
	}
	for name, service := range project.Services {
		must(t, rig.Eventually(rig.Patience, func() error {
			output, err := sandboxes[name].exec(service.Healthcheck.Test[1:]...)
			for other := range project.Services {
				if !strings.Contains(output, other) {
					err = errors.Join(err, errors.New(name+" does not know "+other))
				}
			}
			return err
		}))
	}
}
