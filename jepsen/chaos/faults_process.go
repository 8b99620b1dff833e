package chaos

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"braid/jepsen/chaos/check"
	"braid/jepsen/rig"
)

// Faults of the process and its machine.
var (
	// Kill is SIGKILL, which keeps what the node had written and not synced.
	Kill    = Fault{"kill", needsRunning, kill}
	KillAll = Fault{"kill-all", strikesAll, kill}
	// Terminate is SIGTERM. It does not wait; the node must exit 0.
	Terminate = Fault{"terminate", needsRunning, terminate}
	// Pause is SIGSTOP.
	Pause = Fault{"pause", needsRunning, pause}
	// ClockJump moves the wall clock, either way, by a fifth of a second to a year.
	ClockJump = Fault{"clock-jump", needsHooks | needsRunning, func(i *Injection) error {
		size := pick(i.random, 200*time.Millisecond, 3*time.Second, time.Minute, time.Hour, 365*24*time.Hour)
		return ClockOffset(size * pick[time.Duration](i.random, -1, 1)).inject(i)
	}}
	// NewAddress kills the node, which comes back at another address under the same name in DNS.
	NewAddress    = Fault{"new-address", needsHooks, move}
	NewAddressAll = Fault{"new-address-all", needsHooks | strikesAll, move}
)

func kill(i *Injection) error {
	i.holdDown()
	return nil
}

func terminate(i *Injection) error {
	n, process := i.node, i.node.Process
	// No program can catch a signal in its first moments.
	if err := rig.Eventually(time.Second, func() error {
		_, err := n.Call(time.Second, "PING")
		return err
	}); err != nil {
		i.struck = func() bool { return false }
		return nil
	}
	n.terminated = true
	n.holds++
	i.lift = func() error {
		n.holds--
		return nil
	}
	i.settle = func() error {
		if _, err := process.Wait(rig.Patience); err != nil {
			i.cluster.violate(check.StaysUp, n.Name, "SIGTERM: "+err.Error())
			n.Kill()
		}
		return nil
	}
	return unlessEnded(process.Signal(syscall.SIGTERM))
}

func pause(i *Injection) error {
	n, process := i.node, i.node.Process
	n.pauses++
	i.lift = func() error {
		n.pauses--
		return unlessEnded(process.Resume())
	}
	return unlessEnded(process.Pause())
}

// unlessEnded forgives a signal that came too late. The exit is judged elsewhere.
func unlessEnded(err error) error {
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}

// ClockOffset shifts the node's wall clock. Lifting it shifts the clock back.
func ClockOffset(offset time.Duration) Fault {
	return Fault{"clock-jump", needsHooks, func(i *Injection) error {
		i.Detail = fmt.Sprint("by ", offset)
		return i.replan(func(p *plan) { p.ClockOffset += offset }, func(p *plan) { p.ClockOffset -= offset })
	}}
}

// replan puts an edit of the node's plan in force until the fault is lifted.
func (i *Injection) replan(edit, revert func(*plan)) error {
	h := i.node.hooks
	i.lift = func() error { return h.change(revert) }
	if err := h.change(edit); err != nil {
		return err
	}
	return h.await()
}

func move(i *Injection) error {
	i.holdDown()
	for _, n := range i.Nodes {
		if err := n.Move(i.cluster.Network.NewAddress()); err != nil {
			return err
		}
		i.Detail += n.String() + " "
	}
	return nil
}
