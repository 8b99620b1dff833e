package resp

import (
	"math/rand/v2"
	"sync"
	"testing"
)

func TestClaimsAreServedFromBothEnds(t *testing.T) {
	b := newBudget(200)
	holder := &account{budget: b}
	holder.reserve(1000, large, nil)
	served := make(chan int)
	for i := range 4 {
		a := &account{budget: b}
		go func() {
			a.reserve(1000, large, nil)
			served <- i
			a.release(1000)
		}()
		awaitValue(t, "queued claims", a.queued.Load, 1)
	}
	if a := (&account{budget: b}); !a.try(100, small) || a.try(1, small) {
		t.Error("a small claim should get the pool, and no more")
	}
	holder.release(1000)
	for _, want := range []int{0, 3, 1, 2} {
		if got := <-served; got != want {
			t.Errorf("claim %d was served in the place of %d", got, want)
		}
	}
}

// Each worker claims in steps, as a connection does for a command that arrives in pieces.
func TestGrowingClaimsNeverDeadlock(t *testing.T) {
	const budgetBytes, steps, stepBytes = 1000, 10, 50
	b := newBudget(budgetBytes)
	var workers sync.WaitGroup
	for seed := range uint64(32) {
		workers.Go(func() {
			random, a := rand.New(rand.NewPCG(seed, 0)), &account{budget: b}
			for range 200 {
				for range random.IntN(steps + 1) {
					abort := make(chan struct{})
					if random.IntN(4) == 0 {
						close(abort)
					}
					a.reserve(1+random.IntN(stepBytes), class(random.IntN(int(classes))), abort)
					if used := b.used(); used > budgetBytes {
						t.Errorf("%d bytes are in use", used)
					}
				}
				a.release(int(a.held.Load()))
			}
		})
	}
	workers.Wait()
	if b.used() != 0 || b.borrower != nil || b.scarce() {
		t.Errorf("%d bytes are left in use", b.used())
	}
}
