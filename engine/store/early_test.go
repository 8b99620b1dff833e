package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEarlyCommitsShowAtOnceAndDoNotSurviveACrash(t *testing.T) {
	o := testOptions(t)
	s, random := mustOpen(t, o), rand.New(rand.NewPCG(9, 10))
	model, committed := map[string]string{}, map[string]string{}
	name := func(n int) string { return fmt.Sprintf("k%05d", n) }
	for step := range 6000 {
		key, value := name(step-random.IntN(min(step+1, 50))), strings.Repeat(fmt.Sprint(step), random.IntN(1<<random.IntN(10)))
		switch dice := random.IntN(100); {
		case dice < 55:
			s.SetNew([]byte(name(step)), []byte(value))
			model[name(step)] = value
		case dice < 70:
			s.Set([]byte(key), []byte(value))
			model[key] = value
		case dice < 80:
			s.Delete([]byte(key))
			delete(model, key)
		case dice < 83:
			end := name(step + random.IntN(10))
			s.DeleteRange([]byte(key), []byte(end))
			maps.DeleteFunc(model, func(k, _ string) bool { return key <= k && k < end })
		case dice < 94:
			check(t, s.CommitEarly())
		case dice < 97:
			wantContent(t, &s.Reader, model, "k", "l", Ascending)
		case dice < 99:
			check(t, s.Commit())
			committed = maps.Clone(model)
		default:
			check(t, s.Flush())
			check(t, s.Close())
			s, model = mustOpen(t, o), maps.Clone(committed)
			wantContent(t, &s.Reader, model, "k", "l", Ascending)
			wantContent(t, &s.Reader, nil, earlyListsFrom, earlyListsTo, Ascending)
		}
	}
}
