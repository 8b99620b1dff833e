package engine

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"braid/engine/reply"
)

func TestAnticipationChangesNothingInAnyOrderOfKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anticipating, plain := newHarness(t), newHarness(t)
	for range 20 {
		var commands [][][]byte
		for range 300 {
			key, other := "k"+strconv.Itoa(random.IntN(3000)), "k"+strconv.Itoa(random.IntN(3000))
			lines := []string{"SET " + key + " v NX EX 9", "HSET " + key + " f v", "DEL " + key, "RENAME " + key + " " + other}
			commands = append(commands, words(lines[random.IntN(len(lines))]))
		}
		for _, h := range []*harness{anticipating, plain} {
			h.check(h.Apply(h.AppliedIndex()+1, h.nowMs, func(s *Step) {
				if h == anticipating {
					s.Anticipate(slices.Values(commands))
				}
				for _, args := range commands {
					s.Run(args, new(reply.Writer), 0)
				}
			}))
		}
	}
	anticipating.reopen()
	if anticipating.digest() != plain.digest() {
		t.Error("the digests differ")
	}
}
