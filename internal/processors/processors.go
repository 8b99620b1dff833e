// Package processors tells how busy the processors are that this process may use.
package processors

import (
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// reading is the processor time that has been spent up to a moment, in seconds.
type reading struct {
	at                               time.Time
	process, machineBusy, machineAll float64
}

// read fails where there is no /proc.
func read() (reading, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return reading{}, err
	}
	machine, err := proc.Stat()
	if err != nil {
		return reading{}, err
	}
	self, err := proc.Self()
	if err != nil {
		return reading{}, err
	}
	process, err := self.Stat()
	t := machine.CPUTotal
	busy := t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal
	return reading{time.Now(), process.CPUTime(), busy, busy + t.Idle + t.Iowait}, err
}

// busySince returns the share of the machine's processors that was in use between two readings,
// or the share of this process's own limit if that is higher.
func (r reading) busySince(earlier reading) float64 {
	const tick = 0.01 // what the kernel counts in
	allowed := r.at.Sub(earlier.at).Seconds() * float64(runtime.GOMAXPROCS(0))
	return max((r.process-earlier.process)/max(allowed, tick), (r.machineBusy-earlier.machineBusy)/max(r.machineAll-earlier.machineAll, tick))
}

// Window between two calls of Busy is long enough for the kernel's count of processor time to be exact.
const Window = 250 * time.Millisecond

// Meter measures from one call of Busy to the next.
type Meter struct {
	mu   sync.Mutex
	last reading
}

// Busy returns the share of the processors that has been in use since the last call.
// It is 0 the first time, and where that cannot be known.
func (m *Meter) Busy() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier := m.last
	var err error
	if m.last, err = read(); err != nil || earlier.at.IsZero() {
		return 0
	}
	return m.last.busySince(earlier)
}
