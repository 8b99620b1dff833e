package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"braid/engine"
	"braid/fsm"
)

// maxEnlistedPerLane caps how many readers of one group and key join one log entry.
const maxEnlistedPerLane = 64

// waiter is a blocked command on the leader.
type waiter struct {
	request   *Request
	wait      engine.Wait
	run       fsm.Run // a group reader, as the log holds it
	lane      []byte
	arrival   uint64
	retryAtMs atomic.Int64

	state       waiterState
	leaving     error // why an enlisted waiter is not to be parked again
	servedInLog bool
	due         bool // signalled, and not tried in the log since
	applying    bool // the entry that enlisted it is being applied, and tries it at each signal

	// The last batches that may have deleted a group reader's consumer, that enlisted it, and that tried it.
	doubtedIn, enlistedIn, triedIn uint64
}

type waiterState uint8

const (
	parked   waiterState = iota
	enlisted             // in a proposed entry, which decides its fate
	finished
)

func (w *waiter) Wait() *engine.Wait { return &w.wait }

func (w *waiter) readsGroup() bool { return w.wait.Lane != "" }

// mayLackConsumer readers are tried at a signal whatever their lane does, since that creates the consumer again.
func (w *waiter) mayLackConsumer() bool { return w.doubtedIn != 0 && w.doubtedIn >= w.triedIn }

func (w *waiter) finish(err error) {
	w.state = finished
	w.request.done <- err
}

// waiters holds a leader's blocked readers. Waiting touches no disk. A plain
// reader is answered from local state as soon as an entry is applied. A group
// reader's delivery is a write: it is enlisted in the batch that feeds it, or
// failing that in the next one.
type waiters struct {
	wake func() // asks for a batch
	any  atomic.Bool

	mu       sync.Mutex
	term     uint64
	arrivals uint64
	batches  uint64
	list     fsm.Waitlist[*waiter]
	fed      map[string]int // keys with something for a group reader, and how many readers to enlist
	signals  [][]byte
	keys     [][]byte
	decoder  fsm.Decoder
}

// park registers r's command. The caller holds the engine's lock, so no entry slips by.
func (ws *waiters) park(r *Request, wait engine.Wait) error {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.term != r.term {
		return errNotLeader
	}
	ws.arrivals++
	r.waiter = &waiter{request: r, wait: wait, arrival: ws.arrivals}
	r.waiter.retryAtMs.Store(wait.RetryAtMs)
	if r.waiter.readsGroup() {
		r.waiter.run = fsm.Run{Standing: true, Token: r.token, Commands: fsm.AppendCommand(nil, wait.Args)}
		r.waiter.lane = []byte(wait.Lane)
	}
	ws.list.Add(r.waiter)
	ws.any.Store(true)
	return errParked
}

// unlock releases mu after waiters may have left the list.
func (ws *waiters) unlock() {
	ws.any.Store(!ws.list.Empty())
	ws.mu.Unlock()
}

// cancel ends w's wait and returns its result, which is a delivery if one was under way.
func (ws *waiters) cancel(w *waiter) error {
	ws.mu.Lock()
	ws.dismiss(w, ErrNothing)
	ws.unlock()
	return <-w.request.done
}

func (ws *waiters) dismiss(w *waiter, err error) {
	switch w.state {
	case parked:
		ws.list.Remove(w)
		w.finish(err)
	case enlisted:
		w.leaving = cmp.Or(w.leaving, err)
	case finished:
	}
}

func (ws *waiters) setTerm(term uint64) {
	ws.mu.Lock()
	defer ws.unlock()
	ws.term, ws.fed = term, map[string]int{}
	for _, key := range ws.list.Keys() {
		for _, w := range slices.Clone(ws.list.On(key)) {
			ws.dismiss(w, errNotLeader)
		}
	}
}

// retry tries the parked readers of keys, or of all keys, against the current
// state. Without a signal it tries only those that are still due from one.
func (ws *waiters) retry(step *engine.Step, keys [][]byte, all, signalled bool) {
	if !ws.any.Load() {
		return
	}
	ws.mu.Lock()
	defer ws.unlock()
	if keys = fsm.Retain(&ws.signals, keys); all {
		keys = ws.list.Keys()
	}
	var shared fanOut
	for _, key := range keys {
		needsLog := false
		ws.list.Try(key, func(w *waiter) fsm.Verdict {
			if w.state == enlisted || !signalled && !w.due {
				return fsm.Passed
			}
			if shared.serve(w) {
				w.finish(nil)
				return fsm.Served
			}
			switch fsm.Execute(step, w.wait.Args, &w.request.Replies, engine.ReadOnly|engine.Woken) {
			case engine.Answered:
				shared.offer(w)
				w.finish(nil)
				return fsm.Served
			case engine.NeedsLog:
				needsLog, ws.fed[string(key)] = true, maxEnlistedPerLane
				ws.wake()
			default:
				if w.retryAtMs.Load() != 0 {
					w.retryAtMs.Store(step.Wait().RetryAtMs)
				}
			}
			return fsm.Stalled
		})
		if signalled {
			ws.list.Requeue(key)
			for _, w := range ws.list.On(key) {
				ws.arrivals++
				w.arrival = ws.arrivals
				w.due = w.due || w.state == parked && needsLog || w.state == enlisted && !w.applying
			}
		}
	}
}

// begin notes that the entry which enlisted list is being applied.
func (ws *waiters) begin(list []*waiter) {
	if len(list) == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range list {
		w.applying = true
	}
}

// triedInVain notes that the entry which enlisted w has found nothing for it so far.
func (ws *waiters) triedInVain(w *waiter, wait engine.Wait) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.triedIn = w.enlistedIn
	w.retryAtMs.Store(wait.RetryAtMs)
}

// enlist picks the group readers to go into an entry with requests, oldest first.
func (ws *waiters) enlist(requests []*Request) (picked []*waiter) {
	if !ws.any.Load() {
		return nil
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.batches++
	for _, r := range requests {
		ws.countFeeds(r)
	}
	for key, count := range ws.fed {
		taken := map[string]int{}
		for _, w := range ws.list.On([]byte(key)) {
			ahead := taken[w.wait.Lane]
			if w.state != parked || !w.readsGroup() || ahead >= maxEnlistedPerLane || ahead >= count && !w.mayLackConsumer() {
				continue
			}
			taken[w.wait.Lane]++
			w.state, w.enlistedIn, w.run.Lane = enlisted, ws.batches, w.lane
			if w.due {
				w.due, w.run.Lane = false, nil
			} else if w.mayLackConsumer() {
				w.run.Lane = fmt.Appendf(nil, "#%d", w.arrival) // a lane of its own
			}
			picked = append(picked, w)
		}
	}
	clear(ws.fed)
	slices.SortFunc(picked, func(a, b *waiter) int { return cmp.Compare(a.arrival, b.arrival) })
	return picked
}

// feeds reports whether command may give a waiting group reader something to deliver.
func feeds(command *engine.Command) bool {
	switch command.Name {
	case "xadd", "xappend", "xnack", "xclaim", "rename", "renamenx", "copy", "xgroup|destroy", "braid.exec", "braid.exec-add":
		return true
	}
	return false
}

// mayDropConsumers errs towards yes, so that it covers the commands inside a transaction.
func mayDropConsumers(args [][]byte) bool {
	return slices.ContainsFunc(args, func(arg []byte) bool {
		return slices.ContainsFunc([]string{"xgroup", "rename", "renamenx", "copy"}, func(name string) bool {
			return len(arg) == len(name) && bytes.EqualFold(arg, []byte(name))
		})
	})
}

// countFeeds notes each command of r that may feed a waiting reader, or delete its consumer.
func (ws *waiters) countFeeds(r *Request) {
	for args := range ws.decoder.All(r.admitted.Bytes()) {
		command, err := engine.ResolveLogged(args)
		if err != nil {
			continue
		}
		feeding, dropping := feeds(command), mayDropConsumers(args)
		if !feeding && !dropping {
			continue
		}
		ws.keys = command.Keys(ws.keys[:0], args)
		for _, key := range ws.keys {
			waiting := ws.list.On(key)
			if feeding && len(waiting) > 0 {
				ws.fed[string(key)]++
			}
			for i := 0; dropping && i < len(waiting); i++ {
				waiting[i].doubtedIn = ws.batches
			}
		}
		clear(ws.keys)
	}
}

// release answers the enlisted readers that their entry served, and parks the
// others again. It returns their keys, which may hold more for someone.
func (ws *waiters) release(list []*waiter) (keys [][]byte) {
	ws.mu.Lock()
	defer ws.unlock()
	for _, w := range list {
		keys = append(keys, w.wait.Keys...)
		w.state, w.applying = parked, false
		if w.servedInLog {
			ws.dismiss(w, nil)
		} else if w.leaving != nil {
			ws.dismiss(w, w.leaving)
		}
	}
	slices.SortFunc(keys, slices.Compare)
	return slices.CompactFunc(keys, slices.Equal)
}

// fail answers enlisted readers whose entry was not seen to apply.
func (ws *waiters) fail(list []*waiter, err error) {
	ws.mu.Lock()
	defer ws.unlock()
	for _, w := range list {
		w.state = parked
		w.request.dropReplies()
		ws.dismiss(w, err)
	}
}
