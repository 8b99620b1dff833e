package cluster

import (
	"errors"
	"fmt"
	"strings"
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
	l := id.Layout
	if p, planned := l.splitting(); planned && !dir.replica(p.Split.Child).isAbsent() {
		l = l.divided()
	}
	members := map[group.ID]group.Member{}
	var missing []string
	for _, p := range l.Groups {
		alone.Groups = append(alone.Groups, placement{ID: p.ID, Slots: p.Slots, Nodes: []peer.NodeID{id.Node}, Split: p.Split})
		if p.ID == metaGroup {
			continue
		}
		if members[p.ID], err = soundMember(dir, p, id.Node); err != nil {
			var holders []string
			for _, node := range p.except(id.Node) {
				holders = append(holders, l.nameOf(node))
			}
			missing = append(missing, fmt.Sprintf("%s, which is also on %s (%v)", replicaName(p.ID), strings.Join(holders, ", "), err))
		}
		shards = append(shards, RecoveredShard{p.ID, p.Slots, lastWritten(disk, dir.replica(p.ID).storage().Dir)})
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("this node has no whole replica of some shards; copy each one's directory from a stopped survivor into %s, and try again:\n  %s",
			root, strings.Join(missing, "\n  "))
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
		own := group.Member{Node: id.Node, Incarnation: member.Incarnation}
		if err := group.Recover(dir.replica(shard).storage(), member, own); err != nil {
			return nil, err
		}
		if err := record.Save(disk, dir.replica(shard).member(), own); err != nil {
			return nil, err
		}
	}
	meta := group.Member{Node: id.Node, Incarnation: newIncarnation()}
	return shards, dir.replica(metaGroup).create(meta, []group.Member{meta}, nil)
}

func soundMember(dir directory, p placement, self peer.NodeID) (group.Member, error) {
	member, err := record.Load[group.Member](dir.fs, dir.replica(p.ID).member())
	if err != nil {
		return member, err
	}
	if _, err := dir.fs.Stat(dir.replica(p.ID).unfinished()); err == nil {
		return member, errors.New("it was still being built")
	}
	if p.Split != nil && member.Node != self {
		// Under another name, it would give up the upper slots and make no child of them.
		return member, fmt.Errorf("it was splitting: copy %s too, or recover the node that it came from", replicaName(p.Split.Child))
	}
	return member, nil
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
