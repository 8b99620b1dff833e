//go:build heavy

package diff

import (
	"flag"
	"testing"
)

var recordFlag = flag.Bool("record", false, "write Redis's replies to testdata")

// TestRecord checks that the recordings are what Redis says today, after writing them anew if asked to.
func TestRecord(t *testing.T) {
	addr := startRedis(t)
	if *recordFlag {
		record(t, addr)
	}
	for _, recording := range load(t, recordedCases) {
		check(t, replay(t, addr, recording))
	}
	check(t, PrepareForGenerated(addr))
	for _, recording := range load(t, recordedGenerated) {
		check(t, replay(t, addr, recording))
	}
}

// record keeps the files small: a generated script goes in only if it reaches something new.
func record(t *testing.T, addr string) {
	var coverage Coverage
	var cases, scripts []Recording
	for _, script := range readCaseFiles(t, caseFiles) {
		recording, err := Record(addr, script)
		check(t, err)
		cases = append(cases, recording)
		coverage.Add(recording)
	}
	check(t, PrepareForGenerated(addr))
	for seed := uint64(1); len(coverage.Gaps(1)) > 0; seed++ {
		if seed > 1000 {
			t.Fatalf("never reached: %q", coverage.Gaps(1))
		}
		recording, err := Record(addr, Generate(seed, Options{Family: Families[seed%uint64(len(Families))]}))
		check(t, err)
		gaps := len(coverage.Gaps(1))
		if coverage.Add(recording); len(coverage.Gaps(1)) < gaps {
			scripts = append(scripts, recording)
		}
	}
	check(t, execute(addr, resetServer(defaultNodeBytes)))
	check(t, SaveRecordings(recordedCases, cases))
	check(t, SaveRecordings(recordedGenerated, scripts))
}
