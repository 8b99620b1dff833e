package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"syscall"
	"time"

	"braid/cluster/record"
	"braid/internal/wake"
)

const chunkBytes = 1 << 20

var (
	errSnapshotMoved = errors.New("there is a newer snapshot")
	errTransferLost  = errors.New("the replica no longer expects this checkpoint")
)

// shipment sends one checkpoint, a chunk at a time. It goes on where it was
// after a connection is lost.
type shipment struct {
	*follower
	dir    string
	next   request
	answer reply
}

// install brings the follower to the snapshot at index, by way of a checkpoint
// that holds at least as much.
func (f *follower) install(index uint64) (reply, error) {
	g := f.group
	s := shipment{follower: f, next: request{kind: kindHeartbeat, term: f.tenure.term, transfer: rand.Uint64()}}
	// No checkpoint is made for a replica that is away.
	if err := s.send(); err != nil {
		return s.refusal(err)
	}
	s.dir = g.FS.PathJoin(g.path(outgoingName), strconv.FormatUint(s.next.transfer, 16))
	defer func() { _ = g.failOn(g.FS.RemoveAll(s.dir)) }()
	snap, err := s.checkpoint(index)
	if err != nil {
		return reply{}, err
	}
	began := time.Now()
	if err := s.sendFiles(); err != nil {
		return s.refusal(err)
	}
	s.next.kind, s.next.name = kindInstall, ""
	if s.next.data, err = record.Encode(snap); err == nil {
		err = s.send()
	}
	if err != nil {
		return s.refusal(err)
	}
	f.change(func(p *progress) { p.match = max(p.match, index) })
	g.logger.Info("sent a checkpoint", "replica", f.member, "index", index, "took", time.Since(began))
	return s.answer, nil
}

// refusal lets Raft see a newer term.
func (s *shipment) refusal(err error) (reply, error) {
	if s.answer.term > s.next.term {
		return s.answer, nil
	}
	return reply{}, err
}

// checkpoint also has the log after the snapshot kept for the follower.
func (s *shipment) checkpoint(index uint64) (snapshot, error) {
	g := s.group
	g.snapshotting.Lock()
	defer g.snapshotting.Unlock()
	snap := g.log.snapshot()
	if snap.Index != index {
		return snap, errSnapshotMoved
	}
	if err := s.ctx.Err(); err != nil {
		return snap, err
	}
	s.change(func(p *progress) { p.installIndex = index })
	err := g.FS.MkdirAll(g.path(outgoingName), 0o700)
	if err == nil {
		err = g.config.Machine.Checkpoint(s.dir)
	}
	snap.Ceiling = g.log.lastPosition().Index
	return snap, g.failOn(err)
}

func (g *Group) verifyCheckpoint(ctx context.Context, dir string) error {
	if _, err := g.FS.Stat(dir); err != nil {
		return readError(dir, err)
	}
	verifier, ok := g.config.Machine.(CheckpointVerifier)
	if !ok {
		return nil
	}
	err := verifier.VerifyCheckpoint(ctx, dir)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, new(syscall.Errno)):
		return readError(dir, err)
	}
	return damaged(dir, err)
}

func (s *shipment) sendFiles() error {
	g := s.group
	names, err := g.FS.List(s.dir)
	if err != nil {
		return g.failOn(readError(s.dir, err))
	}
	var total int64
	for _, name := range names {
		if info, err := g.FS.Stat(g.FS.PathJoin(s.dir, name)); err == nil {
			total += info.Size()
		}
	}
	s.change(func(p *progress) { p.checkpointBytes = total })
	if err := g.verifyCheckpoint(s.ctx, s.dir); err != nil {
		return s.readFailed(err)
	}
	g.logger.Info("sending a checkpoint", "replica", s.member, "bytes", total)
	// The first chunk has no file, so that an empty checkpoint is announced too.
	s.next.kind = kindChunk
	if err := s.sendChunk("", nil); err != nil {
		return err
	}
	buffer := make([]byte, chunkBytes)
	for _, name := range names {
		if err := s.sendFile(name, buffer); err != nil {
			return err
		}
	}
	return nil
}

// readFailed fails the group if the error is damage.
func (s *shipment) readFailed(err error) error {
	if errors.Is(err, ErrDamaged) {
		s.group.fail(err)
	}
	return err
}

func (s *shipment) sendFile(name string, buffer []byte) error {
	path := s.group.FS.PathJoin(s.dir, name)
	file, err := s.group.FS.Open(path)
	if err != nil {
		return s.readFailed(readError(path, err))
	}
	defer func() { _ = file.Close() }()
	for {
		n, err := io.ReadFull(file, buffer)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return s.readFailed(readError(path, err))
		}
		if err := s.sendChunk(name, buffer[:n]); err != nil || n < len(buffer) {
			return err
		}
	}
}

func (s *shipment) sendChunk(name string, data []byte) error {
	s.next.name, s.next.data = name, data
	err := s.send()
	s.next.serial++
	return err
}

// send repeats the request until it is answered. A checkpoint pins disk space,
// so it does not wait long for a replica that is away.
func (s *shipment) send() (err error) {
	for {
		if s.answer, err = s.call(&s.next, 0); err == nil {
			if !s.answer.ok {
				return errTransferLost
			}
			return nil
		}
		if s.dir == "" {
			s.awaitRetry()
		} else if time.Since(s.read().contact) > absenceTime {
			return fmt.Errorf("the replica is away: %w", err)
		} else {
			wake.Await(s.ctx, s.wakeAppender, redialInterval)
		}
		if s.ctx.Err() != nil {
			return ErrNotLeader
		}
	}
}
