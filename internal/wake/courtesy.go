package wake

import (
	"runtime"
	"time"
)

// courtesySlice is long enough that giving way costs about a hundredth of the work.
const courtesySlice = 300 * time.Microsecond

// Courtesy keeps work that no client waits for from holding a processor. Go preempts only after 10 ms, and
// each step of a write, and each read from disk, could wait that long behind every such goroutine.
type Courtesy struct{ gaveWay time.Time }

// GiveWay lets other goroutines run, unless it has just done so.
func (c *Courtesy) GiveWay() {
	if time.Since(c.gaveWay) > courtesySlice {
		runtime.Gosched()
		c.gaveWay = time.Now()
	}
}
