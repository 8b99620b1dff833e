package diff

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"braid/jepsen/rig"
)

const (
	caseFiles         = "testdata/*.txt"
	recordedCases     = "testdata/cases.gob.zst"
	recordedGenerated = "testdata/generated.gob.zst"
)

func load(t *testing.T, path string) []Recording {
	t.Helper()
	recordings, err := LoadRecordings(path)
	check(t, err)
	return recordings
}

func replay(t *testing.T, addr string, recording Recording) error {
	differences, err := recording.Check(addr, RecordedSlack)
	for _, difference := range differences {
		t.Errorf("\n%v", difference)
	}
	return err
}

func TestBraidGivesTheRecordedReplies(t *testing.T) {
	addr := startBraid(t, 1, 1).Nodes[0].ProxyAddr()
	cases, generated := load(t, recordedCases), load(t, recordedGenerated)
	checkEveryCommandIsCompared(t, addr, slices.Concat(cases, generated))
	for _, recording := range cases {
		check(t, replay(t, addr, recording))
	}
	check(t, PrepareForGenerated(addr))
	var group errgroup.Group
	for _, recording := range generated {
		if recording.Script.Exclusive {
			check(t, group.Wait())
			check(t, replay(t, addr, recording))
		} else {
			group.Go(func() error { return replay(t, addr, recording) })
		}
	}
	check(t, group.Wait())
}

// A command that is added to Braid must be added to the generator or to a case file.
func checkEveryCommandIsCompared(t *testing.T, addr string, recordings []Recording) {
	compared := map[string]bool{}
	for _, recording := range recordings {
		for _, step := range recording.Script.Steps() {
			compared[name(step.Args)], compared[strings.ToUpper(step.Args[0])] = true, true
		}
	}
	commands, err := rig.Call(addr, "COMMAND", "LIST")
	check(t, err)
	for _, command := range commands.Texts() {
		container, _, _ := strings.Cut(command, "|")
		braidsOwn := slices.Contains([]string{"braid", "xappend", "xpolicy", "xschedule"}, container) || strings.HasSuffix(command, "|help")
		if !braidsOwn && !compared[name(strings.Split(command, "|"))] {
			t.Errorf("%s is never compared with Redis", command)
		}
	}
}

func TestRecordingHoldsTheCaseFiles(t *testing.T) {
	var recorded []Script
	for _, recording := range load(t, recordedCases) {
		recorded = append(recorded, recording.Script)
	}
	if !reflect.DeepEqual(recorded, readCaseFiles(t, caseFiles)) {
		t.Fatal("a case file has changed; run: go test -tags heavy ./jepsen/diff -run Record -record")
	}
}

func TestRecordingCoversEveryCommandAndOption(t *testing.T) {
	var coverage Coverage
	for _, recording := range append(load(t, recordedCases), load(t, recordedGenerated)...) {
		coverage.Add(recording)
	}
	for _, gap := range coverage.Gaps(1) {
		t.Error(gap)
	}
}
