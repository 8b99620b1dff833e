package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var binaries sync.Map // from a file name to the func that builds it once

// Binary returns the path of the braid binary with the given build tags, building it if the source
// has changed. BRAID_BINARY names a binary to use instead, whatever the tags.
func Binary(tags ...string) (string, error) {
	if path := os.Getenv("BRAID_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	return Build(strings.Join(append([]string{"braid"}, tags...), "-"), "./cmd/braid", tags...)
}

// Build compiles a main package of this module, or one of its tools, to .tools/rig/name. The path
// is the same for every process, so go build finds it up to date and links nothing.
func Build(name, pkg string, tags ...string) (string, error) {
	once, _ := binaries.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		return build(name, pkg, tags)
	}))
	return once.(func() (string, error))()
}

func build(name, pkg string, tags []string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	path := filepath.Join(root, ".tools", "rig", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock, err := lockFile(path+".lock", 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	cmd := exec.Command("go", "build", "-buildvcs=false", "-tags", strings.Join(tags, ","), "-o", path, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}

func moduleRoot() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	goMod := strings.TrimSpace(string(output))
	if filepath.Base(goMod) != "go.mod" {
		return "", errors.New("run this inside the Braid repository, or set BRAID_BINARY")
	}
	return filepath.Dir(goMod), nil
}

// dependOnSources lists every source directory. go test reuses a result until something that the
// test imported or opened changes, and these tests import nothing of the server.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}
