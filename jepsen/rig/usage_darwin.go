package rig

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// Usage asks ps, which prints KiB and minutes:seconds.
func (p *Process) Usage() (Usage, error) {
	output, err := exec.Command("ps", "-o", "rss=", "-o", "time=", "-p", strconv.Itoa(p.Pid())).Output()
	if err != nil {
		return Usage{}, err
	}
	var residentKiB int64
	var minutes, seconds float64
	if _, err := fmt.Sscanf(string(output), "%d %f:%f", &residentKiB, &minutes, &seconds); err != nil {
		return Usage{}, fmt.Errorf("ps printed %q: %w", output, err)
	}
	return Usage{residentKiB << 10, time.Duration((60*minutes + seconds) * float64(time.Second))}, nil
}
