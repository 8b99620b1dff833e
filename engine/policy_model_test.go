package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"braid/engine/stream"
)

// policyModel is the stream s by the rules of the manual, in lists that are searched from end to end.
// Its clock moves in whole steps of retention, so that it knows the outcome of each exactly.
type policyModel struct {
	*harness
	*rand.Rand
	lastID    stream.ID
	live      []modelEntry
	waiting   []modelScheduled
	limits    stream.Retention
	groups    map[string]*modelGroup
	dead      []string // since the last look
	situation map[string]int
}

type modelEntry struct {
	id    stream.ID
	value string
}

type modelScheduled struct {
	dueMs        int64
	token, value string
}

type modelGroup struct {
	stream.Policy
	sinceMs       int64
	lastDelivered stream.ID
	pending       map[stream.ID]*modelRow
	seenMs        map[string]int64
}

type modelRow struct {
	consumer                string // empty if released
	deliveredMs, deliveries int64
	forsaken                bool // a reader has found its entry gone
}

func compareIDs(a, b stream.ID) int {
	return cmp.Or(cmp.Compare(a.Ms, b.Ms), cmp.Compare(a.Seq, b.Seq))
}

var quotedID = regexp.MustCompile(`"\d+-\d+"`)

func idsIn(rendered string) (ids []stream.ID) {
	for _, text := range quotedID.FindAllString(rendered, -1) {
		id, _ := stream.ParseID([]byte(text[1 : len(text)-1]))
		ids = append(ids, id)
	}
	return ids
}

func (g *modelGroup) ids() []stream.ID { return slices.SortedFunc(maps.Keys(g.pending), compareIDs) }

func (g *modelGroup) dueMs(row *modelRow) int64 {
	switch {
	case row.consumer == "":
		return 0
	case g.RedeliverMs == 0:
		return math.MaxInt64
	}
	wait := float64(g.RedeliverMs) * math.Pow(max(g.Factor, 1), float64(max(row.deliveries-1, 0)))
	return row.deliveredMs + int64(min(wait, float64(cmp.Or(g.MaxWaitMs, stream.MaxMs))))
}

func (g *modelGroup) isSpent(row *modelRow) bool {
	return g.MaxDeliveries > 0 && row.deliveries >= g.MaxDeliveries
}

func (m *policyModel) entry(id stream.ID) (modelEntry, bool) {
	i, found := slices.BinarySearchFunc(m.live, id, func(e modelEntry, id stream.ID) int { return compareIDs(e.id, id) })
	if !found {
		return modelEntry{}, false
	}
	return m.live[i], true
}

func (m *policyModel) add(value string) {
	if m.lastID.Seq++; m.lastID.Ms < uint64(m.nowMs) {
		m.lastID = stream.ID{Ms: uint64(m.nowMs)}
	}
	m.live = append(m.live, modelEntry{m.lastID, value})
}

func (m *policyModel) value() string {
	return fmt.Sprint(m.IntN(1000), strings.Repeat("v", m.IntN(1<<m.IntN(12))))
}

func (m *policyModel) oneOf(choices ...int64) int64 { return choices[m.IntN(len(choices))] }

func (m *policyModel) produce() {
	line := fmt.Sprint("XAPPEND s ", m.lastID)
	for range 1 + m.IntN(1<<m.IntN(9)) {
		value := m.value()
		m.add(value)
		line += " ENTRY 1 f " + value
	}
	m.wantMatch(line, `^\["`)
}

func (m *policyModel) postpone() {
	for range 1 + m.IntN(1<<m.IntN(7)) {
		e := modelScheduled{dueMs: m.nowMs - 100 + 50*m.Int64N(100), value: m.value()}
		e.token = m.schedule(fmt.Sprint("s AT ", e.dueMs, " f ", e.value))
		m.waiting = append(m.waiting, e)
	}
	slices.SortStableFunc(m.waiting, func(a, b modelScheduled) int { return cmp.Compare(a.dueMs, b.dueMs) })
	i := m.IntN(len(m.waiting))
	m.want("XSCHEDULE CANCEL s "+m.waiting[i].token, "1")
	m.waiting = slices.Delete(m.waiting, i, i+1)
}

func (m *policyModel) read(name string, g *modelGroup, consumer string) {
	var due, fresh []stream.ID
	count, someGone := 1+m.IntN(1<<m.IntN(8)), false
	for id, row := range g.pending {
		if g.RedeliverMs == 0 || g.dueMs(row) > m.nowMs || g.isSpent(row) || row.deliveries == math.MaxInt64 {
			continue
		}
		if _, exists := m.entry(id); exists {
			due = append(due, id)
		} else { // read to the end, so that it is sure to be met
			row.forsaken, someGone, count = true, true, math.MaxInt32
		}
	}
	for _, e := range m.live {
		if g.lastDelivered.Less(e.id) && len(due)+len(fresh) < count {
			fresh = append(fresh, e.id)
		}
	}
	line := fmt.Sprint("XREADGROUP GROUP ", name, " ", consumer, " COUNT ", count, " STREAMS s >")
	polled := m.doArgs(words(line), ReadOnly)
	got, again := idsIn(m.do(line)), min(len(due), count)
	if len(got) != again+len(fresh) || !slices.Equal(got[again:], fresh) || len(got) > 0 && polled != "(needs log)" {
		m.t.Fatalf("%s gave %d, and outside the log %.50s; want %d due and %d new", line, len(got), polled, again, len(fresh))
	}
	for _, id := range got[:again] {
		oldest := slices.MinFunc(due, func(a, b stream.ID) int { return cmp.Compare(g.dueMs(g.pending[a]), g.dueMs(g.pending[b])) })
		i := slices.Index(due, id)
		if i < 0 || g.dueMs(g.pending[id]) != g.dueMs(g.pending[oldest]) {
			m.t.Fatalf("%s gave %s, and %s is longest overdue", line, id, oldest)
		}
		due = slices.Delete(due, i, i+1)
		g.pending[id] = &modelRow{consumer: consumer, deliveredMs: m.nowMs, deliveries: g.pending[id].deliveries + 1}
		m.situation["redelivery"]++
	}
	for _, id := range fresh {
		g.pending[id], g.lastDelivered = &modelRow{consumer: consumer, deliveredMs: m.nowMs, deliveries: 1}, id
	}
	if g.seenMs[consumer] = m.nowMs; someGone {
		m.pass(1)
	}
}

// handle acknowledges, releases, claims or deletes some pending entries.
func (m *policyModel) handle(name string, g *modelGroup, consumer string) {
	share, action := m.Float64(), m.IntN(8)
	ids := slices.DeleteFunc(g.ids(), func(stream.ID) bool { return m.Float64() > share/float64(1+action) })
	if len(ids) == 0 {
		return
	}
	list, idleMs := strings.Trim(fmt.Sprint(ids), "[]"), m.oneOf(0, 300, 5000)
	m.do([]string{
		4: fmt.Sprint("XNACK s ", name, " FAIL IDS ", len(ids), " ", list),
		5: fmt.Sprint("XNACK s ", name, " FATAL IDS ", len(ids), " ", list),
		6: fmt.Sprint("XCLAIM s ", name, " ", consumer, " 0 ", list, " JUSTID IDLE ", idleMs),
		7: "XDEL s " + list,
		3: "XACK s " + name + " " + list,
	}[max(action, 3)])
	for _, id := range ids {
		_, exists := m.entry(id)
		switch row := g.pending[id]; {
		case action == 4:
			row.consumer = ""
		case action == 5:
			row.consumer, row.deliveries = "", math.MaxInt64
		case action == 6 && exists:
			row.consumer, row.deliveredMs = consumer, m.nowMs-idleMs
		case action == 7:
			m.live = slices.DeleteFunc(m.live, func(e modelEntry) bool { return e.id == id })
		default:
			delete(g.pending, id)
		}
	}
	if action == 6 {
		g.seenMs[consumer] = m.nowMs
	}
}

func (m *policyModel) govern(name string, g *modelGroup) {
	p := stream.Policy{
		RedeliverMs: m.oneOf(0, 100, 250, 700), Factor: float64(m.oneOf(0, 2, 3)),
		MaxDeliveries: m.oneOf(0, 1, 2, 4), ConsumerTTLMs: m.oneOf(0, 400, 2000),
	}
	if p.Factor != 0 {
		p.MaxWaitMs = m.oneOf(0, 1500)
	}
	m.want(fmt.Sprint("XPOLICY GROUP s ", name, " REDELIVER ", p.RedeliverMs, " BACKOFF ", p.Factor, " ", p.MaxWaitMs,
		" MAXDELIVERIES ", p.MaxDeliveries, " DEADLETTER {s}:dead CONSUMERTTL ", p.ConsumerTTLMs), "+OK")
	if p != g.Policy {
		g.Policy, g.sinceMs = p, m.nowMs
	}
}

func (m *policyModel) limit() {
	acked := m.oneOf(0, 1, 1, 1)
	m.limits = stream.Retention{MaxAgeMs: m.oneOf(0, 0, 1750, 9000), MaxBytes: m.oneOf(0, 5000, 100_000), MaxLen: m.oneOf(0, 20, 600), Unacknowledged: acked == 0}
	m.want(fmt.Sprint("XPOLICY SET s MAXAGE ", m.limits.MaxAgeMs, " MAXBYTES ", m.limits.MaxBytes, " MAXLEN ", m.limits.MaxLen, " ACKED ", acked), "+OK")
}

// pass lets some time go by, and compares everything.
func (m *policyModel) pass(steps int64) {
	m.advance(steps * retentionStepMs)
	for ; len(m.waiting) > 0 && m.waiting[0].dueMs <= m.nowMs; m.waiting = m.waiting[1:] {
		m.add(m.waiting[0].value)
		m.situation["scheduled entry"]++
	}
	for name, g := range m.groups {
		m.tend(name, g)
	}
	m.retain()
	m.compare()
}

func (m *policyModel) tend(name string, g *modelGroup) {
	holders := map[string]bool{}
	for id, row := range g.pending {
		if !row.forsaken && (!g.isSpent(row) || g.dueMs(row) > m.nowMs) {
			holders[row.consumer] = true
			continue
		}
		if delete(g.pending, id); g.MaxDeliveries > 0 {
			own := ""
			if e, exists := m.entry(id); exists {
				own = `"f" "` + e.value + `" `
			}
			m.dead = append(m.dead, fmt.Sprintf(`[%s"original_id" "%s" "group" "%s" "deliveries" "%d"]`, own, id, name, row.deliveries))
			m.situation[fmt.Sprint("dead letter, with fields: ", own != "")]++
		}
	}
	for consumer, seenMs := range g.seenMs {
		ttl := g.ConsumerTTLMs
		if ttl > 0 && !holders[consumer] && max(seenMs+ttl/4, min(seenMs+30_000, g.sinceMs))+ttl <= m.nowMs {
			delete(g.seenMs, consumer)
			m.situation["idle consumer"]++
		}
	}
}

func (m *policyModel) retain() {
	var kept []modelEntry
	var bytes int64
	for i, e := range slices.Backward(m.live) {
		fields := fmt.Sprintf("*2\r\n$1\r\nf\r\n$%d\r\n%s\r\n", len(e.value), e.value)
		bytes += int64(len(appendBytes(appendUints(nil, e.id.Ms, e.id.Seq), []byte(fields))))
		over := func(figure, limit int64) bool { return limit > 0 && figure > limit }
		goes := over(int64(len(m.live)-i), m.limits.MaxLen) || over(bytes, m.limits.MaxBytes) || over(m.nowMs-int64(e.id.Ms), m.limits.MaxAgeMs)
		for _, g := range m.groups {
			if goes && !m.limits.Unacknowledged && (g.pending[e.id] != nil || g.lastDelivered.Less(e.id)) {
				goes = false
				m.situation["spared entry"]++
			}
		}
		if goes {
			m.situation["trimmed entry"]++
		} else {
			kept = append(kept, e)
		}
	}
	slices.Reverse(kept)
	m.live = kept
}

var (
	deadLetterFields = regexp.MustCompile(`\[("f"|"original_id")[^]]*]`)
	consumerName     = regexp.MustCompile(`"name" "(\w+)"`)
)

func (m *policyModel) wantList(line string, items []string) {
	m.t.Helper()
	m.want(line, "["+strings.Join(items, " ")+"]")
}

func (m *policyModel) compare() {
	var live, waiting []string
	for _, e := range m.live {
		live = append(live, fmt.Sprintf(`["%s" ["f" "%s"]]`, e.id, e.value))
	}
	for _, e := range m.waiting {
		waiting = append(waiting, fmt.Sprintf(`[%s %d ["f" "%s"]]`, e.token, e.dueMs, e.value))
	}
	m.wantList("XRANGE s - +", live)
	m.wantList("XSCHEDULE LIST s", waiting)
	for name, g := range m.groups {
		var rows, consumers []string
		for _, id := range g.ids() {
			row, idleMs := g.pending[id], int64(-1)
			if row.consumer != "" {
				idleMs = m.nowMs - row.deliveredMs
			}
			rows = append(rows, fmt.Sprintf(`["%s" "%s" %d %d]`, id, row.consumer, idleMs, row.deliveries))
		}
		m.wantList("XPENDING s "+name+" - + 1000000", rows)
		for _, match := range consumerName.FindAllStringSubmatch(m.do("XINFO CONSUMERS s "+name), -1) {
			consumers = append(consumers, match[1])
		}
		if want := slices.Sorted(maps.Keys(g.seenMs)); !slices.Equal(consumers, want) {
			m.t.Errorf("%s has the consumers %q, want %q", name, consumers, want)
		}
	}
	dead := deadLetterFields.FindAllString(m.do("XRANGE {s}:dead - +"), -1)
	slices.Sort(dead)
	if slices.Sort(m.dead); !slices.Equal(dead, m.dead) {
		m.t.Errorf("dead letters\n got: %.60q\nwant: %.60q", dead, m.dead)
	}
	m.do("DEL {s}:dead")
	m.dead = nil
}

// upset puts the stream through something that must not matter.
func (m *policyModel) upset() {
	switch m.IntN(4) {
	case 0:
		m.reopen()
	case 1:
		m.reinstall()
	case 2:
		m.want("COPY s twin", "1")
		m.want("RENAME twin s", "+OK")
	default:
		pieces := m.export()
		m.do("FLUSHALL")
		m.loadPieces("0", pieces...)
		for _, g := range m.groups {
			g.sinceMs = m.nowMs
		}
	}
}

func (m *policyModel) step() {
	name, consumer := fmt.Sprint("g", m.IntN(2)), fmt.Sprint("c", m.IntN(5))
	g := m.groups[name]
	switch n := m.IntN(100); {
	case g == nil:
		m.want("XGROUP CREATE s "+name+" 0 MKSTREAM", "+OK")
		m.groups[name] = &modelGroup{pending: map[stream.ID]*modelRow{}, seenMs: map[string]int64{}}
		m.govern(name, m.groups[name])
	case n < 10:
		m.produce()
	case n < 15:
		m.postpone()
	case n < 45:
		m.read(name, g, consumer)
	case n < 68:
		m.handle(name, g, consumer)
	case n < 87:
		m.pass(m.oneOf(1, 1, 1, 2, 8))
	case n < 90:
		m.govern(name, g)
	case n < 93:
		m.limit()
	case n < 97:
		m.upset()
	case n < 99:
		m.do("XGROUP DELCONSUMER s " + name + " " + consumer)
		delete(g.seenMs, consumer)
		maps.DeleteFunc(g.pending, func(_ stream.ID, row *modelRow) bool { return row.consumer == consumer })
	default:
		m.want("XGROUP DESTROY s "+name, "1")
		delete(m.groups, name)
	}
}

func TestPoliciesAndSchedulesFollowTheirModel(t *testing.T) {
	situations := map[string]int{}
	for seed := range *logSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &policyModel{
				harness: newHarnessOn(t, vfs.NewMem(), tinyBytes<<(seed%3*6)), Rand: rand.New(rand.NewPCG(seed, 7)),
				groups: map[string]*modelGroup{}, situation: situations,
			}
			for step := range 400 {
				if m.step(); t.Failed() {
					t.Fatalf("at step %d", step)
				}
			}
		})
	}
	if len(situations) != 7 {
		t.Errorf("some situation never arose: %v", situations)
	}
}
