package chaos

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseFaults(t *testing.T) {
	if faults, err := (Options{}).ParseFaults([]string{" Kill", "pause ", ""}); err != nil || Names(faults) != "kill, pause" {
		t.Errorf("got %s, %v", Names(faults), err)
	}
	if faults, err := (Options{Redis: true}).ParseFaults([]string{"all"}); err != nil || Names(faults) != "kill, kill-all, terminate, pause" {
		t.Errorf("all, for Redis without root: %s, %v", Names(faults), err)
	}
	for name, want := range map[string]string{"partition": "root", "kil": "there are: all, kill,", "": "no fault is named"} {
		if _, err := (Options{}).ParseFaults([]string{name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestHarmFallsOnWhatWasWritten(t *testing.T) {
	const writtenBytes = 20_000
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content[:writtenBytes])
	path := filepath.Join(t.TempDir(), "file")
	for _, harm := range []Harm{Flip, Misdirect, Truncate, Remove} {
		for seed := range uint64(10) {
			if err := os.WriteFile(path, content, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := harm.apply(path, rand.New(rand.NewPCG(seed, 0))); err != nil {
				t.Fatal(err)
			}
			if after, _ := os.ReadFile(path); bytes.HasPrefix(after, content[:writtenBytes]) {
				t.Errorf("%s with seed %d changed nothing", harm, seed)
			}
		}
	}
}
