package fsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// Format is the version of a log entry. It also rises when a logged command changes its meaning.
type Format uint8

// This release reads and writes these formats, and those between.
const (
	OldestFormat Format = 1
	NewestFormat Format = 1
)

// What follows an entry's header.
const (
	kindRuns byte = iota
	kindRunsAndDigest
	kindSplit // as JSON
)

const (
	headerBytes    = 1 + 1 + 8 + 8 + 8
	runHeaderBytes = 1 + 8 + 4 + 4
)

// Header says when and by whom an entry was made.
type Header struct {
	Format Format // zero is the oldest
	Term   uint64 // in which the leader built the entry
	Serial uint64 // with Term, identifies the proposal
	NowMs  int64  // the leader's clock
	Digest bool   // every replica takes a digest after this entry
}

// Run is some commands of one client.
type Run struct {
	// Standing marks a single command of a blocked group reader. It is tried
	// after each command that may have fed it.
	Standing bool
	// Lane, if not empty, is that of a standing reader that nothing has woken
	// yet. One without a lane is also tried at the entry's start.
	Lane []byte
	// Token, if not zero, lets the node that forwarded the run recognise it in its own replica.
	Token    uint64
	Commands []byte
}

// Entry is one entry of a shard's log.
type Entry struct {
	Header
	Runs  []Run
	Split *Split // in place of runs
}

// Encode returns the entry's bytes.
func (e *Entry) Encode() []byte {
	size := headerBytes
	for _, run := range e.Runs {
		size += runHeaderBytes + len(run.Commands) + len(run.Lane)
	}
	kind := kindRuns
	if e.Split != nil {
		kind = kindSplit
	} else if e.Digest {
		kind = kindRunsAndDigest
	}
	out := append(make([]byte, 0, size), byte(cmp.Or(e.Format, OldestFormat)), kind)
	out = binary.LittleEndian.AppendUint64(out, e.Term)
	out = binary.LittleEndian.AppendUint64(out, e.Serial)
	out = binary.LittleEndian.AppendUint64(out, uint64(e.NowMs))
	if e.Split != nil {
		text, _ := json.Marshal(e.Split) // which holds only numbers and strings
		return append(out, text...)
	}
	for _, run := range e.Runs {
		out = binary.LittleEndian.AppendUint64(append(out, flag(run.Standing)), run.Token)
		out = binary.LittleEndian.AppendUint32(out, uint32(len(run.Commands)))
		out = binary.LittleEndian.AppendUint32(out, uint32(len(run.Lane)))
		out = append(append(out, run.Commands...), run.Lane...)
	}
	return out
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// Decode checks all of data and makes e alias it, so that no entry is half applied.
func (e *Entry) Decode(data []byte) error {
	if len(data) > 0 && (Format(data[0]) < OldestFormat || Format(data[0]) > NewestFormat) {
		return fmt.Errorf("log entry has format %d, and this release reads format %d: upgrade this node", data[0], NewestFormat)
	}
	if len(data) < headerBytes || data[1] > kindSplit {
		return ErrMalformed
	}
	e.Header = Header{
		Format: Format(data[0]),
		Digest: data[1] == kindRunsAndDigest,
		Term:   binary.LittleEndian.Uint64(data[2:]),
		Serial: binary.LittleEndian.Uint64(data[10:]),
		NowMs:  int64(binary.LittleEndian.Uint64(data[18:])),
	}
	e.Runs, e.Split = e.Runs[:0], nil
	if data[1] == kindSplit {
		if e.Split = new(Split); json.Unmarshal(data[headerBytes:], e.Split) != nil || !bytes.Equal(e.Encode(), data) {
			return ErrMalformed
		}
		return nil
	}
	for rest := data[headerBytes:]; len(rest) > 0; {
		if len(rest) < runHeaderBytes || rest[0] > 1 {
			return ErrMalformed
		}
		run := Run{Standing: rest[0] == 1, Token: binary.LittleEndian.Uint64(rest[1:])}
		size, laneSize := int(binary.LittleEndian.Uint32(rest[9:])), int(binary.LittleEndian.Uint32(rest[13:]))
		if rest = rest[runHeaderBytes:]; size+laneSize > len(rest) || laneSize > 0 && !run.Standing {
			return ErrMalformed
		}
		run.Commands, rest = rest[:size], rest[size:]
		if laneSize > 0 {
			run.Lane, rest = rest[:laneSize], rest[laneSize:]
		}
		if commands, err := ParseCommands(run.Commands); err != nil || run.Standing && commands.Len() != 1 {
			return ErrMalformed
		}
		e.Runs = append(e.Runs, run)
	}
	return nil
}
