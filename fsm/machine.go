package fsm

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"braid/engine"
	"braid/engine/reply"
	"braid/internal/wake"
)

// notOwnedReply answers a command for a slot that the shard does not own. It did nothing.
// It is a last defence: a leader accepts a request only for the range that it was routed by.
const notOwnedReply = "TRYAGAIN the key's slot is not served by this shard"

// Observer follows the application of entries, and takes the replies of those
// that this node proposed. It cannot change what an entry does. Calls come one at a time.
type Observer interface {
	// Begin announces an entry that was logged in term.
	Begin(term uint64, header Header)
	// Replies returns the writer for one of the entry's runs.
	Replies(run int) *reply.Writer
	// Answered reports that a run has been carried out.
	Answered(run int, token uint64)
	// Blocked reports that a run found nothing to return.
	Blocked(run int, step *engine.Step)
	// Signalled reports the keys whose blocked readers should be tried again, or all keys.
	Signalled(step *engine.Step, keys [][]byte, all bool)
	// Applied ends the entry. After an error, the replies of runs that were not Answered cannot be trusted.
	Applied(err error)
	// Digest hands over the state at index. compute must be called once.
	Digest(index uint64, header Header, compute func(context.Context) (uint64, error))
	// Split has the child made from the present state, and then giveUp called, which applies the entry.
	Split(index uint64, split Split, giveUp func() error) error
	// Restoring reports that entries are about to be skipped by installing a snapshot.
	Restoring()
}

// Machine is a shard replica's state machine.
type Machine struct {
	*engine.Engine
	observer Observer

	entry    Entry
	decoder  Decoder
	standing Waitlist[*standingRead]
	signals  [][]byte

	unawaited int
	courtesy  wake.Courtesy
}

type standingRead struct {
	run  int
	wait engine.Wait
}

func (s *standingRead) Wait() *engine.Wait { return &s.wait }

// New returns a Machine that applies entries to store.
func New(store *engine.Engine, observer Observer) *Machine {
	return &Machine{Engine: store, observer: observer}
}

// Apply carries out the entry at index, which was logged in term.
func (m *Machine) Apply(index, term uint64, data []byte) error {
	if err := m.entry.Decode(data); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	defer clear(m.entry.Runs)
	if m.entry.Term != term {
		return m.Engine.Apply(index, m.entry.NowMs, func(*engine.Step) {})
	}
	if len(data) >= LargeBytes {
		// Whatever came before leaves memory first.
		if err := m.Sync(); err != nil {
			return err
		}
		runtime.GC()
	}
	m.observer.Begin(term, m.entry.Header)
	if m.entry.Split != nil {
		return m.applySplit(index)
	}
	err := m.Engine.Apply(index, m.entry.NowMs, m.applyRuns)
	m.observer.Applied(err)
	if err != nil || !m.entry.Digest {
		return err
	}
	compute, err := m.Digest()
	if err == nil {
		m.observer.Digest(index, m.entry.Header, compute)
	}
	return err
}

// Restore replaces all state with the checkpoint in dir.
func (m *Machine) Restore(dir string) error {
	m.observer.Restoring()
	return m.Engine.Restore(dir)
}

func (m *Machine) applyRuns(step *engine.Step) {
	for i, run := range m.entry.Runs {
		if run.Lane != nil {
			m.stand(i, run)
			continue
		}
		replies, mode, outcome := m.observer.Replies(i), engine.Mode(0), engine.Answered
		if run.Standing {
			mode = engine.Woken
		}
		if step.MakesKeys() {
			step.Anticipate(m.decoder.All(run.Commands))
		}
		for args := range m.decoder.All(run.Commands) {
			if outcome = Execute(step, args, replies, mode); outcome == engine.Answered {
				m.wake(step)
			}
			if replies.Discards() {
				m.giveWay()
			}
		}
		if outcome == engine.Answered {
			m.observer.Answered(i, run.Token)
			continue
		}
		if run.Standing {
			m.standing.Add(&standingRead{run: i, wait: step.Wait()})
		}
		m.observer.Blocked(i, step)
		m.wake(step) // it may have found a key expired
	}
	if !m.standing.Empty() {
		m.standing = Waitlist[*standingRead]{}
	}
}

// giveWay follows a command whose reply nobody wants. Most take too little time to be worth a look at the clock.
func (m *Machine) giveWay() {
	const commandsPerLook = 8
	if m.unawaited++; m.unawaited%commandsPerLook == 0 {
		m.courtesy.GiveWay()
	}
}

// stand lists a reader without trying it: entries that XGROUP SETID made new again must wait for a signal.
func (m *Machine) stand(index int, run Run) {
	for args := range m.decoder.All(run.Commands) {
		read := &standingRead{run: index, wait: engine.Wait{Args: slices.Clone(args), Lane: string(run.Lane)}}
		if command, err := engine.ResolveLogged(args); err == nil {
			read.wait.Keys = command.Keys(nil, read.wait.Args)
		}
		m.standing.Add(read)
	}
}

// wake serves blocked readers before the next command runs, as Redis does.
func (m *Machine) wake(step *engine.Step) {
	keys, all := step.Signalled()
	if len(keys) == 0 && !all {
		return
	}
	if !m.standing.Empty() {
		keys = Retain(&m.signals, keys)
		own := keys
		if all {
			own = m.standing.Keys()
		}
		for _, key := range own {
			m.standing.Try(key, func(read *standingRead) Verdict {
				if Execute(step, read.wait.Args, m.observer.Replies(read.run), engine.Woken) != engine.Answered {
					m.observer.Blocked(read.run, step)
					return Stalled
				}
				m.observer.Answered(read.run, m.entry.Runs[read.run].Token)
				return Served
			})
			m.standing.Requeue(key)
		}
	}
	m.observer.Signalled(step, keys, all)
}

// Retain copies signalled keys into scratch, since the next command overwrites them.
func Retain(scratch *[][]byte, keys [][]byte) [][]byte {
	kept := slices.Grow((*scratch)[:0], len(keys))[:len(keys)]
	for i, key := range keys {
		kept[i] = append(kept[i][:0], key...)
	}
	*scratch = kept
	return kept
}

// Execute runs one command, and ends its reply if it has one.
func Execute(step *engine.Step, args [][]byte, replies *reply.Writer, mode engine.Mode) engine.Outcome {
	outcome := step.Run(args, replies, mode)
	if outcome == engine.NotOwned {
		replies.Error(notOwnedReply)
		outcome = engine.Answered
	}
	if outcome == engine.Answered {
		replies.End()
	}
	return outcome
}
