package engine

import (
	"iter"
	"testing"
)

func pipelineOf(line string, first int) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		command := numbered(line, inOrder)
		for i := first; i < first+100 && yield(command(i)); i++ {
		}
	}
}

func TestGuessingWhichPipelinesAreCold(t *testing.T) {
	h := newHarness(t)
	want := func(line string, first int, cold bool) {
		t.Helper()
		var got bool
		h.check(h.View(h.nowMs, func(s *Step) { got = s.SeemCold(pipelineOf(line, first)) }))
		if got != cold {
			t.Errorf("%s from %d: got %v", line, first, got)
		}
	}
	h.pump(1000, numbered("XADD s# * f v", inOrder))
	want("DEL s#", 0, false)
	before := h.HasColdKeys()
	if h.reopen(); before || !h.HasColdKeys() {
		t.Errorf("cold keys before a restart: %v; after it: %v", before, h.HasColdKeys())
	}
	want("DEL s#", 0, true)
	want("XREADGROUP GROUP g c STREAMS s# >", 0, true)
	want("SET absent# v", 0, false)
	h.pump(100, numbered("XADD s# * f v", inOrder))
	want("DEL s#", 0, false)
	want("DEL s#", 100, true)
}
