package cluster_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/cluster/record"
)

var remake = flag.Bool("remake", false, "make "+storedDirectory+" anew")

const storedDirectory = "testdata/directory.zip"

// makeStoredDirectory copies a running node, so that some of its data is in the store and some only in the log.
func makeStoredDirectory(t *testing.T) {
	config := clustertest.Configs(t, 1, 1)[0]
	node := clustertest.StartNode(t, config)
	want(t, node, "+OK :2 $3 1-1 $3 2-1 +OK", "SET text stored PXAT 99999999999999", "HSET hash a 1 b 2", "XADD s 1-1 f v", "XADD s 2-1 f w", "XGROUP CREATE s g 0")
	want(t, node, "*1 *2 $1 s *1 *2 $3 1-1 *2 $1 f $1 v", "XREADGROUP GROUP g reader COUNT 1 STREAMS s >")
	must(t, node.Snapshot())
	want(t, node, "$3 3-1 :1", "XADD s 3-1 f logged", "INCR counter")
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(t, errors.Join(archive.AddFS(os.DirFS(config.Dir)), archive.Close()))
	must(t, os.WriteFile(storedDirectory, packed.Bytes(), 0o600))
}

func unpackStoredDirectory(t *testing.T) cluster.Config {
	config := clustertest.Configs(t, 1, 1)[0]
	archive, err := zip.OpenReader(storedDirectory)
	must(t, err)
	must(t, errors.Join(os.CopyFS(config.Dir, archive), archive.Close()))
	return config
}

func TestAStoredDirectoryOpensWhole(t *testing.T) {
	if *remake {
		makeStoredDirectory(t)
	}
	node := clustertest.StartNode(t, unpackStoredDirectory(t))
	clustertest.AwaitHealthy(t, node)
	want(t, node, ":4 $6 stored :99999999999999 $1 2 $1 1", "DBSIZE", "GET text", "PEXPIRETIME text", "HGET hash b", "GET counter")
	want(t, node, "*4 :1 $3 1-1 $3 1-1 *1 *2 $6 reader $1 1", "XPENDING s g")
	want(t, node, "*1 *2 $1 s *2 *2 $3 2-1 *2 $1 f $1 w *2 $3 3-1 *2 $1 f $6 logged", "XREADGROUP GROUP g reader STREAMS s >")
}

func contentOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func TestANewerDirectoryIsRefusedUntouched(t *testing.T) {
	config := unpackStoredDirectory(t)
	path := filepath.Join(config.Dir, "node")
	identity, err := record.Load[map[string]json.RawMessage](vfs.Default, path)
	must(t, err)
	identity["Format"] = json.RawMessage("99")
	must(t, record.Save(vfs.Default, path, identity))
	before := contentOf(t, config.Dir)
	if _, err := cluster.Start(config); err == nil || !strings.Contains(err.Error(), config.Dir+" has format 99") {
		t.Errorf("got %v", err)
	}
	if !maps.Equal(before, contentOf(t, config.Dir)) {
		t.Error("the directory has changed")
	}
}
