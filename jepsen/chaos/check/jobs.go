package check

import (
	"fmt"
	"slices"

	"braid/jepsen/chaos/history"
)

// checkEnds gives each job one end: an XACK that removed it, or a dead letter after all its deliveries.
func (c *checker) checkEnds() {
	list, found := c.last(history.ListDead)
	if !found {
		c.report(OneEnd, history.Op{Kind: history.ListDead}, "the dead letters were not read at the end")
		return
	}
	dead := map[history.ID]int{}
	for _, letter := range list.Dead {
		dead[letter.Original.ID]++
		if !slices.Contains(c.log, letter.Original) || letter.Group != history.Group || letter.Deliveries != history.MaxDeliveries {
			c.report(OneEnd, list, fmt.Sprintf("%+v is not a job of this group after %d deliveries", letter, history.MaxDeliveries))
		}
	}
	acked := byID(slices.DeleteFunc(c.succeeded(history.Ack), func(op history.Op) bool { return op.Counter == 0 }))
	maybeAcked := byID(c.uncertain(history.Ack))
	taken, unheard := byID(c.succeeded(history.Take)), c.uncertain(history.Take)
	unheardRoom := 0 // how many deliveries could have gone out in replies that were lost
	for _, op := range unheard {
		unheardRoom += op.Limit
	}
	for _, job := range c.log {
		acks, letters, heard := len(acked[job.ID]), dead[job.ID], len(taken[job.ID])
		switch {
		case acks+letters > 1:
			c.report(OneEnd, list, fmt.Sprintf("%v has %d dead letters, and was removed by %v", job, letters, acked[job.ID]))
		case acks+letters+len(maybeAcked[job.ID]) == 0:
			c.report(OneEnd, list, fmt.Sprintf("%v was neither acknowledged nor dead-lettered", job))
		case heard > history.MaxDeliveries:
			c.report(OneEnd, taken[job.ID][heard-1], fmt.Sprintf("%v was delivered %d times", job, heard))
		case letters == 1:
			missing := history.MaxDeliveries - heard
			if unheardRoom -= missing; missing > len(unheard) || missing > 0 && unheardRoom < 0 {
				c.report(OneEnd, list, fmt.Sprintf("%v died after %d deliveries, and no lost reply can have held the others", job, heard))
			}
		}
	}
}
