package cluster

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/internal/durable"
)

// directory knows the names of a node's files.
type directory struct {
	fs   vfs.FS
	root string
}

func (d directory) path(names ...string) string {
	return d.fs.PathJoin(append([]string{d.root}, names...)...)
}

func (d directory) identity() string { return d.path("node") }
func (d directory) peers() string    { return d.path("peers") }

func replicaName(id group.ID) string {
	if id == metaGroup {
		return "meta"
	}
	return fmt.Sprintf("shard-%d", id)
}

func (d directory) replica(id group.ID) replicaDirectory {
	return replicaDirectory{directory{d.fs, d.path(replicaName(id))}, id}
}

func (d directory) damaged(name string) string { return d.path("damaged", name) }

// lock takes the directory over from the last process that used it.
func (d directory) lock() (io.Closer, error) {
	if err := record.MakeDir(d.fs, d.root); err != nil {
		return nil, fmt.Errorf("make the data directory %s (--dir): %w", d.root, err)
	}
	lock, err := d.fs.Lock(d.path("LOCK"))
	if errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s is in use: stop the other braid, or choose another with --dir (%w)", d.root, err)
	}
	if err := d.syncNames(); err != nil {
		return nil, errors.Join(fmt.Errorf("sync the data directory %s: %w", d.root, err), lock.Close())
	}
	return lock, nil
}

// syncNames finishes any rename that a process died before syncing. This one would
// act on the new name, as by cutting a log, and a power cut could still take it back.
func (d directory) syncNames() error {
	names, err := d.replicaNames() // the root of a volume also has what only root can read
	for _, name := range names {
		err = errors.Join(err, durable.SyncTree(d.fs, d.path(name)))
	}
	return errors.Join(err, durable.SyncDir(d.fs, d.root))
}

func (d directory) replicaNames() ([]string, error) {
	names, err := d.fs.List(d.root)
	return slices.DeleteFunc(names, func(name string) bool {
		return name != replicaName(metaGroup) && !strings.HasPrefix(name, "shard-")
	}), err
}

// setAside moves a replica's files, if there are any, out of the way.
func (d directory) setAside(name string) error {
	if _, err := d.fs.Stat(d.path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := errors.Join(record.MakeDir(d.fs, d.damaged("")), d.fs.RemoveAll(d.damaged(name))); err != nil {
		return err
	}
	return record.Rename(d.fs, d.path(name), d.damaged(name))
}

// discard deletes a replica's files. They are moved first, so that a crash leaves no part of them in use.
func (d directory) discard(name string) error {
	if err := d.setAside(name); err != nil {
		return err
	}
	return d.fs.RemoveAll(d.damaged(name))
}

// replicaDirectory knows the names of one replica's files.
type replicaDirectory struct {
	directory
	id group.ID
}

func (d replicaDirectory) member() string { return d.path("replica") }
func (d replicaDirectory) state() string  { return d.path("state") }

// unfinished marks a replica that began blank, until it is whole.
func (d replicaDirectory) unfinished() string { return d.path("unfinished") }

func (d replicaDirectory) storage() group.Storage {
	return group.Storage{Dir: d.path("raft"), FS: d.fs, Small: d.id == metaGroup}
}
