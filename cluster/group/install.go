package group

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster/record"
	"braid/internal/durable"
)

// syncEveryChunks keeps a checkpoint from piling up dirty pages, which would
// hold up the syncs of the other groups' logs.
const syncEveryChunks = 8

// installStep is what an install has left to do. Each step can be repeated.
type installStep string

const (
	resetLog       installStep = "reset the log"
	restoreMachine installStep = "restore the machine"
)

// incoming is a checkpoint that is being received.
type incoming struct {
	transfer uint64
	chunks   uint64
	at       time.Time
	path     string
	file     vfs.File // nil before the first file and after the last
}

func (g *Group) acceptChunk(r *request) (bool, error) {
	g.following.Lock()
	defer g.following.Unlock()
	if g.ctx.Err() != nil {
		return false, ErrStopped
	}
	dir := g.path(incomingName)
	if r.serial == 0 && (g.incoming == nil || g.incoming.transfer != r.transfer) {
		g.dropIncoming()
		g.incoming = &incoming{transfer: r.transfer, chunks: 1, at: time.Now()}
		return true, g.failOn(writeError(dir, cmp.Or(g.FS.RemoveAll(dir), record.MakeDir(g.FS, dir))))
	}
	in := g.incoming
	switch {
	case in == nil || in.transfer != r.transfer || r.serial > in.chunks:
		return false, nil
	case r.serial < in.chunks: // its reply was lost
		return true, nil
	case !filepath.IsLocal(r.name) || filepath.Base(r.name) != r.name || r.name == ".":
		return false, errMalformed
	}
	return true, g.failOn(in.write(g.FS, g.FS.PathJoin(dir, r.name), r.data))
}

func (in *incoming) write(disk vfs.FS, path string, data []byte) (err error) {
	if path != in.path {
		if err := in.finishFile(); err != nil {
			return err
		}
		if in.file, err = disk.Create(path, vfs.WriteCategoryUnspecified); err != nil {
			return writeError(path, err)
		}
		in.path = path
	}
	in.chunks, in.at = in.chunks+1, time.Now()
	if _, err = in.file.Write(data); err == nil && in.chunks%syncEveryChunks == 0 {
		err = in.file.SyncData()
	}
	return writeError(path, err)
}

func (in *incoming) finishFile() error {
	file := in.file
	if file == nil {
		return nil
	}
	in.file = nil
	return writeError(in.path, cmp.Or(file.Sync(), file.Close()))
}

// dropIncoming gives up a checkpoint whose install has not begun. What it cannot
// remove, the next checkpoint or start does.
func (g *Group) dropIncoming() {
	if in := g.incoming; in != nil {
		if in.file != nil {
			_ = in.file.Close()
		}
		_ = g.FS.RemoveAll(g.path(incomingName))
		g.incoming = nil
	}
}

func (g *Group) expireIncoming() {
	if g.following.TryLock() {
		defer g.following.Unlock()
		if g.incoming != nil && time.Since(g.incoming.at) > 2*absenceTime {
			g.dropIncoming()
		}
	}
}

// acceptInstall replaces the log and the machine's state between two instances
// of Raft. Raft's own install would erase entries that were acknowledged after a
// first copy of the request, and goes on believing in the log that it erased.
func (g *Group) acceptInstall(r *request) (bool, error) {
	snap, err := record.Decode[snapshot](r.data)
	if err != nil || snap.Term == 0 || snap.Term > r.term {
		return false, errMalformed
	}
	g.following.Lock()
	defer g.following.Unlock()
	complete := g.incoming != nil && g.incoming.transfer == r.transfer && g.incoming.chunks == r.serial
	switch {
	case g.ctx.Err() != nil:
		return false, ErrStopped
	case r.term < g.State().Term:
		return false, nil
	case g.log.holds(snap.position):
		if complete {
			g.dropIncoming()
		}
		return true, nil
	case !complete:
		return false, nil
	}
	// The log lacks a committed entry, so nothing in it from there on can commit.
	g.instance.Load().stop()
	if err := g.install(snap, r.term); err != nil {
		return false, g.failOn(err)
	}
	g.logger.Info("installed a checkpoint", "index", snap.Index)
	g.reconfigured()
	return true, nil
}

func (g *Group) install(snap snapshot, term uint64) error {
	g.snapshotting.Lock()
	defer g.snapshotting.Unlock()
	if err := g.incoming.finishFile(); err != nil {
		return err
	}
	if err := durable.SyncDir(g.FS, g.path(incomingName)); err != nil {
		return writeError(g.path(incomingName), err)
	}
	if err := g.raiseTerm(term); err != nil {
		return err
	}
	// Once this record is stored, a restart finishes the install.
	g.incoming, snap.Pending = nil, resetLog
	if err := record.Save(g.FS, g.path(snapshotName), snap); err != nil {
		return err
	}
	if err := g.adopt(snap); err != nil {
		return err
	}
	if err := g.restore(); err != nil {
		return err
	}
	g.installs.Add(1) // before the replica can be seen to have caught up
	return g.start()
}

// restore is the last step of an install.
func (g *Group) restore() error {
	snap, dir := g.log.snapshot(), g.path(incomingName)
	if err := g.config.Machine.Restore(dir); err != nil {
		return fmt.Errorf("restore %s: %w", dir, err)
	}
	snap.Pending = ""
	return g.saveSnapshot(snap)
}
