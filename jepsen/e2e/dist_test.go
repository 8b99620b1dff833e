//go:build heavy

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"braid/jepsen/rig"
)

func (w world) runIn(dir string, argv ...string) string {
	w.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		w.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return string(output)
}

// runsDev starts binary in an empty directory, with no environment.
func (w world) runsDev(binary string) {
	ports, err := w.Ports(5)
	w.Must(err)
	home := filepath.Join(w.Dir, "home")
	w.Must(os.Mkdir(home, 0o700))
	dev, err := w.Start("dev", nil, "sh", "-c", `cd "$0" && exec env -i "$@"`, home, binary, "dev",
		"--port", strconv.Itoa(ports[0]), "--proxy-port", strconv.Itoa(ports[3]), "--http-port", strconv.Itoa(ports[4]))
	w.Must(err)
	w.Must(rig.Eventually(rig.Patience, func() error { return logMentions(dev, "Braid is ready") }))
	w.expect(w.Connect(rig.HostPort(rig.Loopback, ports[3])), "XADD orders 1-1 item book", `$"1-1"`)
	page, err := fetch(http.DefaultClient, "http://"+rig.HostPort(rig.Loopback, ports[4])+"/metrics")
	w.Must(err)
	w.mentions(page, `braid_commands_total{command="xadd",node="node1"} 1`, `braid_ready{node="node3"} 1`)
	w.Must(dev.Stop())
	_, err = os.Stat(filepath.Join(home, "braid-dev"))
	w.Must(err)
}

func TestTheReleaseArchiveRunsOutsideTheCheckout(t *testing.T) {
	w := newWorld(t)
	build := []string{"make", "dist", "VERSION=v9.8.7", "DIST_DIR=" + w.Dir, "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH}
	if testing.Short() {
		build = append(build, "DIST_FLAGS=") // -trimpath would compile every dependency again
	}
	w.runIn("../..", build...)
	name := "braid-v9.8.7-" + runtime.GOOS + "-" + runtime.GOARCH
	w.mentions(w.runIn(w.Dir, "shasum", "-c", "SHA256SUMS"), name+".tar.gz: OK")
	w.runIn(w.Dir, "tar", "-xzf", name+".tar.gz")
	binary := filepath.Join(w.Dir, name, "braid")
	w.mentions(w.runIn(w.Dir, binary, "version"), "braid v9.8.7 ")
	w.runsDev(binary)
}

func TestABinaryInstalledFromAFreshCloneRunsWithoutIt(t *testing.T) {
	w := newWorld(t)
	clone := filepath.Join(w.Dir, "clone")
	w.runIn("../..", "git", "clone", "--quiet", ".", clone)
	commit := w.runIn(clone, "git", "rev-parse", "HEAD")
	w.runIn(clone, "env", "GOBIN="+w.Dir, "go", "install", "-buildvcs=true", "./cmd/braid")
	tagged := w.runIn(clone, "git", "tag", "--points-at", "HEAD") != ""
	w.Must(os.RemoveAll(clone))
	binary := filepath.Join(w.Dir, "braid")
	if version := w.runIn(w.Dir, binary, "version"); !tagged {
		w.mentions(version, commit[:12])
	}
	w.runsDev(binary)
}
