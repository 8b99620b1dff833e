package engine

import "testing"

// matchesByDefinition tries every split at every star.
func matchesByDefinition(pattern, text []byte) bool {
	switch {
	case len(pattern) == 0:
		return len(text) == 0
	case pattern[0] == '*':
		return matchesByDefinition(pattern[1:], text) || len(text) > 0 && matchesByDefinition(pattern, text[1:])
	case len(text) == 0:
		return false
	}
	ok, width := matchByte(pattern, text[0])
	return ok && matchesByDefinition(pattern[width:], text[1:])
}

func FuzzMatch(f *testing.F) {
	for _, seed := range [][2]string{{"a*b*c", "abxbcc"}, {"*[^a-c]?", "abdz"}, {`[\`, `\`}, {"*a*a*b", "aaaa"}, {`\*[]a`, "*a"}, {"[a-", "-"}} {
		f.Add([]byte(seed[0]), []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		got := Match(pattern, text)
		if len(text) > 0 && len(pattern)+len(text) <= 24 && got != matchesByDefinition(pattern, text) {
			t.Errorf("Match(%q, %q) = %v", pattern, text, got)
		}
	})
}
