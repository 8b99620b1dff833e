package check

import (
	"fmt"
	"slices"
	"time"

	"braid/jepsen/chaos/history"
)

// byID lists, for each entry, the operations that name it.
func byID(ops []history.Op) map[history.ID][]history.Op {
	index := map[history.ID][]history.Op{}
	for _, op := range ops {
		for _, entry := range op.Entries {
			index[entry.ID] = append(index[entry.ID], op)
		}
	}
	return index
}

func (c *checker) checkDeliveries() {
	deliveries := c.succeeded(history.Deliver)
	delivered, claimed := byID(deliveries), byID(c.succeeded(history.Claim))
	appended := byID(c.succeeded(appending...))

	// An entry is on offer from its append until its delivery is asked for.
	type offer struct {
		entry       history.Entry
		from, until time.Duration
	}
	var offers []offer
	for _, entry := range c.log {
		ops := delivered[entry.ID]
		if len(ops) == 0 {
			continue
		}
		if len(ops) > 1 {
			c.report(DeliveredOnce, ops[1], fmt.Sprintf("%v also went to %v", entry, ops[0]))
		}
		for _, claim := range claimed[entry.ID] {
			if claim.Return < ops[0].Call {
				c.report(DeliveredOnce, ops[0], fmt.Sprintf("%v came as new after %v", entry, claim))
			}
		}
		for _, origin := range appended[entry.ID] {
			offers = append(offers, offer{entry, origin.Return, ops[0].Call})
		}
	}
	for _, op := range deliveries {
		if len(op.Entries) > 0 {
			if !c.isRun(c.position[op.Entries[0].Value], op.Entries) {
				c.report(DeliveredOnce, op, fmt.Sprintf("%v has a gap", op.Entries))
			}
		} else if i := slices.IndexFunc(offers, func(o offer) bool { return o.from < op.Call && op.Return < o.until }); i >= 0 {
			c.report(DeliveredOnce, op, fmt.Sprintf("it got nothing while %v was waiting", offers[i].entry))
		}
	}
	eachInversion(deliveries, func(earlier, later history.Op) {
		c.report(DeliveredOnce, later, fmt.Sprintf("%v is not above what %v got earlier", later.Entries[0], earlier))
	})
}

// checkPending accounts for every entry at the end: it is pending, or a consumer sent XACK for it.
func (c *checker) checkPending() {
	final, found := c.last(history.ListPending)
	if !found {
		c.report(DeliveredOnce, history.Op{Kind: history.ListPending}, "the pending list was not read at the end")
		return
	}
	pending := map[history.ID]history.Pending{}
	for _, line := range final.Pending {
		pending[line.ID] = line
	}
	var acks []history.Op
	unheardRoom := 0 // how many entries could have gone out in replies that were lost
	unheard := map[string]int{}
	for _, op := range c.Ops {
		switch {
		case op.Kind == history.Ack && op.Outcome != history.Refused:
			acks = append(acks, op)
		case op.Kind == history.Deliver && op.Uncertain():
			unheardRoom += op.Limit
			unheard[op.Client]++
		case op.Kind == history.Claim && op.Uncertain():
			unheard[op.Client]++
		}
	}
	acked, received := byID(acks), byID(c.succeeded(history.Deliver, history.Claim))
	for _, entry := range c.log {
		line, isPending := pending[entry.ID]
		delete(pending, entry.ID)
		ops := received[entry.ID]
		if !slices.ContainsFunc(ops, func(op history.Op) bool { return op.Kind == history.Deliver }) {
			unheardRoom--
			if unheardRoom < 0 {
				c.report(DeliveredOnce, final, fmt.Sprintf("%v was skipped: no lost reply can have held it", entry))
			}
		}
		switch {
		case !isPending && len(acked[entry.ID]) == 0:
			c.report(DeliveredOnce, final, fmt.Sprintf("%v is neither pending nor acknowledged", entry))
		case !isPending:
		case line.Deliveries < len(ops):
			c.report(DeliveredOnce, final, fmt.Sprintf("%v counts %d deliveries of %d", entry, line.Deliveries, len(ops)))
		case unheard[line.Consumer] == 0 && !slices.ContainsFunc(ops, func(op history.Op) bool { return op.Client == line.Consumer }):
			c.report(DeliveredOnce, final, fmt.Sprintf("%v belongs to %q, which never got it", entry, line.Consumer))
		}
	}
	for id := range pending {
		c.report(DeliveredOnce, final, fmt.Sprintf("%v is pending, and not in the stream", id))
	}
}

func (c *checker) checkAcks() {
	acks := c.succeeded(history.Ack)
	acked := byID(acks)
	check := func(op history.Op, id history.ID) {
		if i := slices.IndexFunc(acked[id], func(ack history.Op) bool { return ack.Return < op.Call }); i >= 0 {
			c.report(AckIsFinal, op, fmt.Sprintf("%v is back after %v", id, acked[id][i]))
		}
	}
	for _, op := range c.succeeded(history.Deliver, history.Claim, history.Take, history.ListPending) {
		for _, entry := range op.Entries {
			check(op, entry.ID)
		}
		for _, line := range op.Pending {
			check(op, line.ID)
		}
	}
	removed := 0
	for _, ack := range acks {
		if removed += ack.Counter; removed > len(acked) {
			c.report(AckIsFinal, ack, fmt.Sprintf("XACK has removed %d entries of %d", removed, len(acked)))
		}
	}
}
