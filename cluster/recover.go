package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/cluster/group"
	"braid/cluster/record"
	"braid/slots"
	"braid/transport/peer"
)

// RecoveredShard says how far a survivor's copy of a shard goes.
type RecoveredShard struct {
	ID    ShardID
	Slots slots.Range
	// LastWritten is when the survivor last stored anything in the shard's log.
	LastWritten time.Time
}

// Recover makes the stopped node in dir the only node of a new cluster, with the
// data that it has. Unless confirmed, it only says what that would keep.
func Recover(disk vfs.FS, root string, confirmed bool) (shards []RecoveredShard, err error) {
	dir := directory{disk, root}
	if _, err := disk.Stat(dir.identity()); err != nil {
		return nil, fmt.Errorf("%s is not a node's data directory: %w", root, err)
	}
	lock, err := dir.lock()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	id, err := record.Load[identity](disk, dir.identity())
	if err != nil {
		return nil, err
	}
	if id.Cluster == "" {
		return nil, fmt.Errorf("the node in %s never joined a cluster: recover another one", root)
	}
	self := namedNode{id.Node, id.Layout.nameOf(id.Node)}
	// The leap puts the layout past any that the metadata log of a lost node could hold.
	alone := &layout{Revision: id.Layout.Revision + 1<<32, Nodes: []namedNode{self}}
	members := map[group.ID]group.Member{}
	for _, p := range id.Layout.Groups {
		alone.Groups = append(alone.Groups, placement{p.ID, p.Slots, []peer.NodeID{id.Node}})
		if p.ID == metaGroup {
			continue
		}
		if members[p.ID], err = soundMember(dir, p.ID); err != nil {
			return nil, fmt.Errorf("this node has no whole replica of %s, so recover another one: %w", p, err)
		}
		shards = append(shards, RecoveredShard{p.ID, p.Slots, lastWritten(disk, dir.replica(p.ID).storage().Dir)})
	}
	if !confirmed {
		return shards, nil
	}
	// The new cluster ID comes first, so that no lost node can ever talk to a replica that was forced.
	id.Cluster, id.Layout, id.Founding, id.Unborn = peer.NewClusterID(), alone, nil, false
	if err := record.Save(disk, dir.identity(), id); err != nil {
		return nil, err
	}
	for shard, member := range members {
		if err := group.Recover(dir.replica(shard).storage(), member); err != nil {
			return nil, err
		}
	}
	meta := group.Member{Node: id.Node, Incarnation: newIncarnation()}
	return shards, dir.replica(metaGroup).create(meta, []group.Member{meta}, nil)
}

func soundMember(dir directory, id group.ID) (group.Member, error) {
	if _, err := dir.fs.Stat(dir.damaged(replicaName(id))); err == nil {
		return group.Member{}, errors.New("it was being rebuilt")
	}
	return record.Load[group.Member](dir.fs, dir.replica(id).member())
}

func lastWritten(disk vfs.FS, path string) (last time.Time) {
	names, _ := disk.List(path) // a file has none
	for _, name := range names {
		path := disk.PathJoin(path, name)
		info, err := disk.Stat(path)
		if err != nil {
			continue
		}
		written := info.ModTime()
		if info.IsDir() {
			written = lastWritten(disk, path)
		}
		if written.After(last) {
			last = written
		}
	}
	return last
}
