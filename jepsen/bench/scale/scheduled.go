package main

import (
	"errors"
	"fmt"
	"time"

	"braid/jepsen/bench/load"
	"braid/jepsen/rig"
)

// manyScheduled gives one stream a million entries that are due at random times tomorrow.
func manyScheduled(t *trial) error {
	n := t.size(1_000_000)
	conn, err := t.dial("reminders")
	if err != nil {
		return err
	}
	err = t.checkFlatCost(n, "scheduled entries", func(from, to int) error { return load.Schedule(conn, "reminders", to-from, load.Tomorrow) },
		"XSCHEDULE ADD reminders AFTER 8640000# f v", "XSCHEDULE LIST reminders COUNT 1", "XLEN reminders")
	if err := errors.Join(err, t.expect(0, "XLEN reminders")); err != nil {
		return err
	}
	if err := t.checkIdle(); err != nil {
		return err
	}

	// A tenth as many again, all due at one moment.
	due := time.Now().Add(t.span(15 * time.Second))
	if err := load.Schedule(conn, "reminders", n/10, func() int { return int(due.UnixMilli()) }); err != nil {
		return err
	}
	time.Sleep(time.Until(due) - time.Second)
	err = t.checkBlocksNobody(fmt.Sprintf("the arrival of %s entries", comma(n/10)), func() error {
		err := rig.Eventually(10*time.Minute, func() error { return t.expect(n/10, "XLEN reminders") })
		t.note("lateness of the last of them", time.Since(due).Round(time.Millisecond).String())
		return err
	})
	if err != nil {
		return err
	}
	return t.checkBlocksNobody("DEL of the stream", func() error { return t.expect(1, "DEL reminders") })
}
