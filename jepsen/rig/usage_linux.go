package rig

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage reads /proc, since ps on Linux counts CPU time in whole seconds.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.Pid())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	return Usage{int64(stat.ResidentMemory()), time.Duration(stat.CPUTime() * float64(time.Second))}, nil
}
