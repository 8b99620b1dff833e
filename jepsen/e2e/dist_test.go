//go:build heavy

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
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
	dev, home := w.dev(), filepath.Join(w.Dir, "home")
	w.Must(os.Mkdir(home, 0o700))
	dev.Binary, dev.Flags, dev.Prefix = binary, nil, []string{"sh", "-c", `cd "$0" && exec env -i "$@"`, home}
	w.Must(dev.Start())
	w.expect(w.Connect(dev.ProxyAddr()), "XADD orders 1-1 item book", `$"1-1"`)
	w.awaitMetrics(dev, `braid_commands_total{command="xadd",node="node1"} 1`, `braid_ready{node="node3"} 1`)
	w.Must(dev.Stop())
	_, err := os.Stat(filepath.Join(home, "braid-dev"))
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
