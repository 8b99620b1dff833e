package rig

import (
	"errors"
	"testing"
	"time"
)

func TestOnlyAStallVoidsAFailure(t *testing.T) {
	const stall = 5 * time.Millisecond
	for name, c := range map[string]struct {
		tolerated       time.Duration
		failures, tries int
		passes          bool
	}{
		"a pass":                {stall / 2, 0, 1, true},
		"a failure, no stall":   {time.Hour, 1, 1, false},
		"a failure in a stall":  {stall / 2, 1, 2, true},
		"failures in every try": {stall / 2, 100, stalledTries, false},
	} {
		tries := 0
		err := unlessStalled(t, c.tolerated, func() error { time.Sleep(stall); return nil }, func() error {
			if tries++; tries <= c.failures {
				return errors.New("too slow")
			}
			return nil
		})
		if (err == nil) != c.passes || tries != c.tries {
			t.Errorf("%s: %v after %d tries", name, err, tries)
		}
	}
}
