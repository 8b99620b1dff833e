package diff

import (
	"reflect"
	"testing"

	"golang.org/x/sync/errgroup"
)

const (
	caseFiles         = "testdata/*.txt"
	recordedCases     = "testdata/cases.gob.gz"
	recordedGenerated = "testdata/generated.gob.gz"
)

func load(t *testing.T, path string) []Recording {
	t.Helper()
	recordings, err := LoadRecordings(path)
	check(t, err)
	return recordings
}

func TestBraidGivesTheRecordedReplies(t *testing.T) {
	addr := startBraid(t, 1, 1).Nodes[0].ProxyAddr()
	replay := func(recording Recording) error {
		differences, err := recording.Check(addr, RecordedSlack)
		for _, difference := range differences {
			t.Errorf("\n%v", difference)
		}
		return err
	}
	for _, recording := range load(t, recordedCases) {
		check(t, replay(recording))
	}
	check(t, PrepareForGenerated(addr))
	var group errgroup.Group
	for _, recording := range load(t, recordedGenerated) {
		if recording.Script.Exclusive {
			check(t, group.Wait())
			check(t, replay(recording))
		} else {
			group.Go(func() error { return replay(recording) })
		}
	}
	check(t, group.Wait())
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
