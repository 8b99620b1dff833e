package cluster

import (
	"fmt"

	"braid/fsm"
	"braid/transport/peer"
)

// directoryFormat rises with the format of any file in the data directory. It is
// checked first, so that a newer directory is refused before anything is written.
const directoryFormat = 1

func checkDirectoryFormat(dir directory, id identity) error {
	if id.Format > directoryFormat {
		return fmt.Errorf("data directory %s has format %d, and this release reads format %d: run a newer braid", dir.root, id.Format, directoryFormat)
	}
	return nil
}

// entryFormat returns the format in which a leader may write entries: the newest
// that every replica reads. A node that does not answer holds it at the current one.
func entryFormat(current, own fsm.Format, others []peer.NodeID, reports map[peer.NodeID]*report) fsm.Format {
	format := own
	for _, node := range others {
		if said := reports[node]; said != nil {
			format = min(format, said.EntryFormat)
		} else {
			format = min(format, current)
		}
	}
	return format
}

// header begins an entry of this leader's.
func (s *shard) header(term, serial uint64) fsm.Header {
	return fsm.Header{Format: fsm.Format(s.format.Load()), Term: term, Serial: serial, NowMs: s.clock.nowMs()}
}
