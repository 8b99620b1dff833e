package stream

import "testing"

// One Tick sees to hundreds of streams, and has no time to read their values.
func TestRetentionReadsNoLongEntry(t *testing.T) {
	const nowMs, valueBytes = 13, 4 * maxChunkBytes
	for _, limits := range []Retention{{MaxAgeMs: 10}, {MaxLen: 3}, {MaxBytes: 3.5 * valueBytes}} {
		for _, hasGroup := range []bool{false, true} {
			s, m := newStream(t)
			for ms := range uint64(5) {
				s.Add(ID{Ms: 1 + ms}, [][]byte{[]byte("f"), make([]byte, valueBytes)}, NodeLimits{}, ms)
			}
			if hasGroup {
				s.CreateGroup([]byte("g")).SetPosition(s.LastID, Unknown)
			}
			s.SetRetention(limits)
			s = m.reload(s)
			s.Retain(nowMs, new(Effort(1000)))
			if chunkLoads := m.loads - s.GroupCount(); s.Len() != 3 || chunkLoads > 0 {
				t.Errorf("%+v with %d groups left %d entries, and read %d", limits, s.GroupCount(), s.Len(), chunkLoads)
			}
		}
	}
}
