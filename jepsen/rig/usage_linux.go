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
	const tick = time.Second / 100
	children := time.Duration(stat.CUTime+stat.CSTime) * tick // Redis forks to rewrite its files
	return Usage{int64(stat.ResidentMemory()), time.Duration(stat.UTime+stat.STime)*tick + children}, nil
}
