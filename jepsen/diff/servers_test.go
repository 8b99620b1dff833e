package diff

import (
	"path/filepath"
	"testing"

	"braid/jepsen/rig"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBraid(t *testing.T, nodes, shards int) *rig.Cluster {
	t.Helper()
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{Nodes: nodes, Shards: shards})
	check(t, err)
	return cluster
}

func readCaseFiles(t *testing.T, pattern string) []Script {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	check(t, err)
	if len(paths) == 0 {
		t.Fatalf("no case file matches %s", pattern)
	}
	var scripts []Script
	for _, path := range paths {
		cases, err := ReadCases(path)
		check(t, err)
		scripts = append(scripts, cases...)
	}
	return scripts
}
