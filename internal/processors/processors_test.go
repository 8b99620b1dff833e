package processors

import (
	"math"
	"runtime"
	"testing"
	"time"
)

func TestTheBusierOfMachineAndProcessCounts(t *testing.T) {
	start, limit := reading{time.Now(), 7, 100, 900}, float64(runtime.GOMAXPROCS(0))
	for name, c := range map[string]struct{ process, machineBusy, machineAll, want float64 }{
		"busy neighbours":     {0.1 * limit, 48, 64, 0.75},
		"at its own limit":    {0.9 * limit, 2, 64, 0.9},
		"no tick has elapsed": {0, 0, 0, 0},
	} {
		end := reading{start.at.Add(time.Second), start.process + c.process, start.machineBusy + c.machineBusy, start.machineAll + c.machineAll}
		if got := end.busySince(start); !(math.Abs(got-c.want) < 1e-6) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
