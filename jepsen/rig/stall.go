package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"braid/internal/wake"
)

// ElectionStall is how long the machine can stall before a sound leader may seem silent to its followers.
const ElectionStall = 500 * time.Millisecond

const (
	stallProbePause = 20 * time.Millisecond
	// stalledTries bounds the measurements that Undisturbed makes.
	stalledTries = 4
)

// Undisturbed returns the verdict of a measurement that depends on the machine keeping pace. With -short, which
// shares the machine with other tests, a failure is void if a bystander that only syncs a small file was held up
// for longer than tolerated too. The measurement is then made again, and one must still pass.
func Undisturbed(t testing.TB, tolerated time.Duration, measure func() error) error {
	t.Helper()
	if !testing.Short() {
		return measure()
	}
	path := filepath.Join(t.TempDir(), "stall-probe")
	return unlessStalled(t, tolerated, func() error { return syncByte(path) }, measure)
}

func unlessStalled(t testing.TB, tolerated time.Duration, probe, measure func() error) error {
	t.Helper()
	for try := 1; ; try++ {
		stall, err := longestStall(probe, measure)
		t.Logf("the machine stalled for at most %v", stall.Round(time.Millisecond))
		if err == nil || stall <= tolerated || try == stalledTries {
			return err
		}
		t.Logf("that voids this result: %v", err)
	}
}

// longestStall repeats probe while work runs, and returns the longest time from one's end to the next one's.
func longestStall(probe, work func() error) (time.Duration, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var longest time.Duration
	probed, last := make(chan error, 1), time.Now()
	go func() {
		var err error
		for more := true; more && err == nil; last = time.Now() {
			more = wake.Sleep(ctx, stallProbePause)
			err = probe()
			longest = max(longest, time.Since(last))
		}
		probed <- err
	}()
	err := work()
	stop()
	err = errors.Join(err, <-probed)
	return longest, err
}

func syncByte(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte{0})
	return errors.Join(err, file.Sync(), file.Close())
}
