package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

func idle(t *trial) error {
	steps, err := t.steps(laneKeys("orders"), appending(100))
	if err != nil {
		return err
	}
	if _, err := load.Drive(context.Background(), steps, load.Limit{Ops: 10_000}); err != nil {
		return err
	}
	return t.checkIdle()
}

func (t *trial) checkIdle() error {
	time.Sleep(t.span(10 * time.Second))
	span := t.span(30 * time.Second)
	shares := make([]float64, len(t.cluster.Nodes))
	err := load.Each(len(shares), func(i int) error {
		before, err := t.cluster.Nodes[i].Usage()
		if err != nil {
			return err
		}
		time.Sleep(span)
		after, err := t.cluster.Nodes[i].Usage()
		shares[i] = float64(after.CPU-before.CPU) / float64(span)
		return err
	})
	busiest := max(shares[0], shares[1], shares[2])
	t.check("share of a core that an idle node uses", percent(busiest), "under 2%", busiest < 0.02)
	return err
}

// diskBytes is the most that any node keeps under the directories that match a pattern.
func (t *trial) diskBytes(pattern string) (most int64, err error) {
	for _, node := range t.cluster.Nodes {
		dirs, err := filepath.Glob(filepath.Join(node.Dir, pattern))
		if err != nil {
			return 0, err
		}
		var sum int64
		for _, dir := range dirs {
			size, err := rig.DiskBytes(dir)
			if err != nil {
				return 0, err
			}
			sum += size
		}
		most = max(most, sum)
	}
	return most, nil
}

// cappedStreams compares the highest disk use in two halves of a steady load, since it rises and
// falls with each snapshot. Streams that kept their entries would nearly double it.
func cappedStreams(t *trial) error {
	const samples = 50
	half := t.size(3_000_000_000)
	steps, err := t.steps(laneKeys("orders"), appendingCapped(100))
	if err != nil {
		return err
	}
	var peaks [2]int64
	for i := range 2 * samples {
		if _, err := load.Drive(context.Background(), steps, load.Limit{Ops: int64(half/load.Usual.Entry.Bytes()/samples + 1)}); err != nil {
			return err
		}
		size, err := t.diskBytes(".")
		if err != nil {
			return err
		}
		peaks[i/samples] = max(peaks[i/samples], size)
	}
	written := humanize.Bytes(uint64(half))
	t.note("a node's highest disk use while "+written+" are appended", humanize.Bytes(uint64(peaks[0])))
	bound := peaks[0] + peaks[0]/4
	t.check("and during the next "+written, humanize.Bytes(uint64(peaks[1])), "at most "+humanize.Bytes(uint64(bound)), peaks[1] <= bound)
	return nil
}

// noteSpace returns what the entries take on a node.
func (t *trial) noteSpace(filled load.Outcome) (int64, error) {
	for _, node := range t.cluster.Nodes {
		if err := node.Snapshot(); err != nil { // so that every entry has left memory and the log
			return 0, err
		}
	}
	stored, err := t.diskBytes("shard-*/state")
	t.note(fmt.Sprintf("a node's disk per entry of %d bytes, appended at %s", load.Usual.Entry.Bytes(), perSecond(filled)), fmt.Sprint(stored/filled.Ops, " B"))
	return stored, err
}

// pacedSpace leaves the processors time for compression.
func pacedSpace(t *trial) error {
	const pipeline, pause = 100, 50 * time.Millisecond
	steps, err := t.steps(laneKeys("orders"), func(conn *load.Conn, key string) load.Step {
		step := appending(pipeline)(conn, key)
		return func() (int, error) {
			time.Sleep(pause)
			return step()
		}
	})
	if err != nil {
		return err
	}
	filled, err := load.Drive(context.Background(), steps, load.Limit{Duration: t.span(20 * time.Second)})
	if err == nil {
		_, err = t.noteSpace(filled)
	}
	return err
}

func trimmedSpace(t *trial) error {
	keys := laneKeys("orders")
	steps, err := t.steps(keys, appending(100))
	if err != nil {
		return err
	}
	filled, err := load.Drive(context.Background(), steps, load.Limit{Ops: int64(t.size(3_000_000_000) / load.Usual.Entry.Bytes())})
	if err != nil {
		return err
	}
	stored, err := t.noteSpace(filled)
	if err != nil {
		return err
	}
	before, err := t.diskBytes(".")
	if err != nil {
		return err
	}

	err = t.checkBlocksNobody("XTRIM of everything", func() error {
		return load.Each(len(keys), func(i int) error {
			_, err := t.call("XTRIM %s MAXLEN 0", keys[i])
			return err
		})
	})
	const wantReturned = 0.8
	now := before
	for deadline := time.Now().Add(t.span(5 * time.Minute)); err == nil && time.Now().Before(deadline); time.Sleep(time.Second) {
		if now, err = t.diskBytes("."); float64(before-now) >= wantReturned*float64(stored) {
			break
		}
	}
	t.checkShare("share of the entries' space that returns, unprompted", float64(before-now), float64(stored), wantReturned)
	return err
}
