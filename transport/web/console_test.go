package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"braid/cluster"
	"braid/cluster/clustertest"
	"braid/engine"
	"braid/engine/inspect"
	"braid/slots"
)

// site is the HTTP port of the first of some nodes.
type site struct {
	*testing.T
	nodes   []*cluster.Node
	handler http.Handler
}

func newSite(t *testing.T, nodes, shards int) site {
	t.Parallel()
	started := clustertest.Start(t, nodes, shards)
	return site{t, started, New(Config{Node: started[0], Logger: slog.New(slog.DiscardHandler)}).Handler}
}

// command runs one, on the shard of its key.
func (s site) command(format string, values ...any) {
	s.Helper()
	args := bytes.Split(fmt.Appendf(nil, format, values...), []byte(" "))
	key := args[1]
	if at := slices.IndexFunc(args, func(arg []byte) bool { return string(arg) == "STREAMS" }); at >= 0 {
		key = args[at+1]
	} else if string(args[0]) == "XGROUP" {
		key = args[2]
	}
	if _, err := (&console{node: s.nodes[0]}).run(s.Context(), slots.Of(key), args...); err != nil {
		s.Fatal(err)
	}
}

func (s site) send(method, path, contentType, body string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", contentType)
	s.handler.ServeHTTP(response, request)
	return response
}

func post[Question any](s site, name string, question Question) *httptest.ResponseRecorder {
	body, _ := json.Marshal(question)
	return s.send(http.MethodPost, "/api/"+name, "application/json", string(body))
}

func ask[Answer, Question any](s site, name string, question Question) (answer Answer) {
	s.Helper()
	response := post(s, name, question)
	if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil {
		s.Fatalf("%s: %d %s", name, response.Code, response.Body)
	}
	return answer
}

func (s site) inspect(key string, q inspect.Query) inspection {
	s.Helper()
	return ask[inspection](s, "inspect", inspectQuestion{[]byte(key), q})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	s := newSite(t, 1, 1)
	s.command("XADD key 1-1 a b")
	s.command("SET str 1")
	for _, test := range []struct{ path, contentType, body, want string }{
		{"rewind", "text/plain", `{}`, "415 the request must have the type"},
		{"inspect", "application/json", `{"kee":""}`, "400 the request must be JSON"},
		{"inspect", "application/json", `{"key":"` + strings.Repeat("A", maxQuestionBytes) + `"}`, "400 the request must be JSON of at most"},
		{"inspect", "application/json", `{"key":"a2V5","fields":{"id":"1-1","first":-1}}`, "400 "},
		{"inspect", "application/json", `{}`, "422 no such key"},
		{"inspect", "application/json", `{"key":"c3Ry"}`, "422 the key is not a stream"},
		{"inspect", "application/json", `{"key":"a2V5","entries":{"from":"noon"}}`, `422 "noon" is not an entry's ID`},
		{"inspect", "application/json", `{"key":"a2V5","fields":{"id":"2-2"}}`, "422 entry 2-2 is no longer"},
		{"inspect", "application/json", `{"key":"a2V5","piece":{"id":"1-1","item":1,"offset":1}}`, "422 entry 1-1 has no byte 1"},
		{"inspect", "application/json", `{"key":"a2V5","piece":{"id":"1-1","item":2}}`, "422 entry 1-1 has no byte 0"},
		{"inspect", "application/json", `{"key":"a2V5","group":{}}`, "422 the stream has no such group"},
		{"rewind", "application/json", `{"key":"a2V5","from":"$"}`, `422 "$" is not an entry's ID`},
		{"summaries", "application/json", `{"keys":[""` + strings.Repeat(`,""`, maxSummaries) + `]}`, "422 ask for at most"},
	} {
		response := s.send(http.MethodPost, "/api/"+test.path, test.contentType, test.body)
		if got := fmt.Sprint(response.Code, " ", response.Body); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s %.80s: got %s", test.path, test.body, got)
		}
	}
	page := s.send(http.MethodGet, "/", "", "")
	if !strings.Contains(page.Body.String(), "main.js") || !strings.Contains(page.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page is %v %s", page.Header(), page.Body)
	}
}

func TestSearchListsEachStreamOnceInBoundedPages(t *testing.T) {
	s := newSite(t, 1, 3)
	const streams = 400
	var all sync.WaitGroup
	for n := range streams {
		all.Go(func() { s.command("XADD \xff%d * a b", n) })
	}
	all.Wait()
	s.command("SET \xffstring 1")
	for pattern, want := range map[string]int{"*": streams, "\xff1*": 111, "\xff7": 1, "none": 0} {
		seen, listed := map[string]bool{}, 0
		for q := (searchQuestion{Pattern: []byte(pattern)}); ; {
			page := ask[searchResult](s, "search", q)
			if listed += len(page.Keys); len(page.Keys) > 2*pageStreams {
				t.Errorf("%q: a page of %d", pattern, len(page.Keys))
			}
			for _, key := range page.Keys {
				seen[string(key.Head)] = true
			}
			if q.Cursor = page.Cursor; q.Cursor == 0 {
				break
			}
		}
		if len(seen) != want || listed != want {
			t.Errorf("%q: %d streams in %d rows, want %d", pattern, len(seen), listed, want)
		}
	}
}

func TestPagesOfEntries(t *testing.T) {
	s := newSite(t, 1, 1)
	for n := 1; n <= 60; n++ {
		s.command("XADD key %d-0 a b", 2*n)
	}
	for q, want := range map[inspect.EntriesQuery]string{
		{}:                             "0 2-0..100-0",
		{Backward: true}:               "10 22-0..120-0",
		{From: "110"}:                  "54 110-0..120-0",
		{From: "111"}:                  "55 112-0..120-0",
		{From: "110", Exclusive: true}: "55 112-0..120-0",
		{From: "10", Backward: true}:   "0 2-0..10-0",
		{From: "10", Backward: true, Exclusive: true}: "0 2-0..8-0",
		{From: "121"}:               "60",
		{From: "1", Backward: true}: "0",
	} {
		page := s.inspect("key", inspect.Query{Entries: &q}).Entries
		got := fmt.Sprint(page.Older)
		if n := len(page.List); n > 0 {
			got += " " + page.List[0].ID + ".." + page.List[n-1].ID
		}
		if got != want {
			t.Errorf("%+v: got %s, want %s", q, got, want)
		}
	}
}

func TestALongBinaryValueComesInPieces(t *testing.T) {
	s := newSite(t, 3, 3)
	value := bytes.Repeat([]byte("\x00\xff\r\n\xc3"), 150_000)
	for _, key := range []string{"a", "b", "c"} { // one for each leader
		s.command("XADD %s 1-1 f %s", key, value)
		text := s.inspect(key, inspect.Query{Fields: &inspect.FieldsQuery{ID: "1-1"}}).Fields[0].Value
		if text.Size != len(value) || len(text.Head) > 8<<10 {
			t.Fatalf("got %d of %d bytes at once", len(text.Head), text.Size)
		}
		for len(text.Head) < text.Size {
			piece := s.inspect(key, inspect.Query{Piece: &inspect.PieceQuery{ID: "1-1", Item: 1, Offset: uint32(len(text.Head))}}).Piece
			text.Head = append(text.Head, piece...)
		}
		if !bytes.Equal(text.Head, value) {
			t.Error("the pieces differ from the value")
		}
	}
}

func TestALongPendingListIsCountedInPart(t *testing.T) {
	s := newSite(t, 1, 1)
	const entries = 120_000
	s.command("XAPPEND key *%s", strings.Repeat(" ENTRY 1 a b", entries))
	s.command("XGROUP CREATE key g 0")
	s.command("XREADGROUP GROUP g reader STREAMS key >")
	g := s.inspect("key", inspect.Query{Group: &inspect.GroupQuery{Name: []byte("g")}}).Group
	if p := g.PendingList; g.Pending != entries || p.Counted >= entries || p.Counted < entries/2 || p.Deliveries[0].Count != p.Counted || len(p.ByID) != 50 || p.NextID == "" {
		t.Errorf("%d pending, %d counted: %+v", g.Pending, p.Counted, p.Deliveries)
	}
}

func TestRacingReplaysAppendOnce(t *testing.T) {
	s := newSite(t, 3, 3)
	const letters = 10
	s.command("XGROUP CREATE key g $ MKSTREAM")
	var (
		all      sync.WaitGroup
		replayed atomic.Int32
	)
	for n := 1; n <= letters; n++ {
		s.command("XADD {key}dead %d-0 a \xff original_id 1-1 group g deliveries 3", n)
		for range 4 {
			all.Go(func() {
				if post(s, "replay", replayOrder{[]byte("key"), []byte("{key}dead"), fmt.Sprint(n), engine.EveryGroup}).Code == http.StatusOK {
					replayed.Add(1)
				}
			})
		}
	}
	all.Wait()
	after := s.inspect("key", inspect.Query{Entries: &inspect.EntriesQuery{}})
	if left := s.inspect("{key}dead", inspect.Query{}).Length; replayed.Load() != letters || after.Length != letters || left != 0 {
		t.Fatalf("%d replays added %d entries and left %d", replayed.Load(), after.Length, left)
	}
	if e := after.Entries.List[0]; e.FieldCount != 1 || string(e.Fields[0].Value.Head) != "\xff" {
		t.Errorf("replayed as %+v", e)
	}
	if v := s.nodes[0].Verify(t.Context()); !v.Equal {
		t.Errorf("replicas differ: %+v", v)
	}
}

func TestAReplayToItsGroupStartsItsDeliveriesAfresh(t *testing.T) {
	s := newSite(t, 1, 1)
	s.command("XADD key 1-1 a b")
	s.command("XGROUP CREATE key g 0")
	s.command("XPOLICY GROUP key g REDELIVER 1 MAXDELIVERIES 1 DEADLETTER {key}dead")
	for round := range 2 {
		s.command("XREADGROUP GROUP g reader STREAMS key >")
		var dead inspection
		clustertest.Eventually(t, func() error {
			response := post(s, "inspect", inspectQuestion{[]byte("{key}dead"), inspect.Query{Entries: &inspect.EntriesQuery{}}})
			if json.Unmarshal(response.Body.Bytes(), &dead) != nil || dead.Length != 1 {
				return fmt.Errorf("round %d: %s", round, response.Body)
			}
			return nil
		})
		replayed := ask[outcome](s, "replay", replayOrder{[]byte("key"), []byte("{key}dead"), dead.Entries.List[0].ID, engine.ItsGroup})
		after := s.inspect("key", inspect.Query{Group: &inspect.GroupQuery{Name: []byte("g")}})
		if p := after.Group.PendingList; replayed.ID != "1-1" || after.Length != 1 || p.Released != 1 || p.ByID[0].Deliveries != 0 {
			t.Fatalf("round %d: replayed as %s, with %d entries and %+v", round, replayed.ID, after.Length, p)
		}
	}
}

func TestARefusedReplayKeepsTheDeadLetter(t *testing.T) {
	s := newSite(t, 1, 1)
	s.command("XADD {k}dead 1-0 a b original_id 1-1 group g deliveries 3")
	s.command("XADD {k}dead 2-0 original_id 1-2 group g deliveries 3")
	s.command("XADD {k}dead 3-0 a b")
	s.command("XADD {k}dead 5-0 a b original_id 1-3 group g deliveries 3")
	s.command("XADD {k}dead 6-0 a b original_id 1-1 group gone deliveries 3")
	s.command("XADD {k}stream 1-1 a b")
	s.command("XADD {k}stream 1-3 a other")
	s.command("XGROUP CREATE {k}stream g 0")
	s.command("XREADGROUP GROUP g reader COUNT 1 STREAMS {k}stream >")
	s.command("XADD {k}full 18446744073709551615-18446744073709551615 a b")
	s.command("SET {k}string 1")
	for order, want := range map[string]string{
		"{k}full 1-0 stream": "exhausted", "{k}string 1-0 stream": "not a stream", "{k}absent 1-0 stream": "no such key", "elsewhere 1-0 stream": "one slot",
		"{k}stream 2-0 stream": "nothing to replay", "{k}stream 3-0 stream": "not a dead letter", "{k}stream 4-0 stream": "is gone", "{k}stream 1-0 all": "syntax",
		"{k}stream 1-0 group": "pending in the group already", "{k}stream 5-0 group": "not in this stream", "{k}stream 6-0 group": "no such group",
	} {
		words := strings.Fields(order)
		if got := post(s, "replay", replayOrder{[]byte(words[0]), []byte("{k}dead"), words[1], engine.Audience(words[2])}).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%v: got %s", order, got)
		}
	}
	if dead, stream := s.inspect("{k}dead", inspect.Query{}).Length, s.inspect("{k}stream", inspect.Query{}).Length; dead != 5 || stream != 2 {
		t.Errorf("%d dead letters and %d entries are left", dead, stream)
	}
}

func TestTheCensusKeepsNamesIntactAcrossNodes(t *testing.T) {
	s := newSite(t, 3, 3)
	for _, key := range []string{"a", "b", "c"} {
		s.command("XADD {%s}\xff * a b", key)
		s.command("XGROUP CREATE {%s}\xff \xfe 0", key)
	}
	clustertest.Eventually(t, func() error {
		var got []string
		for _, shard := range ask[[]cluster.ShardCensus](s, "census", noQuestion{}) {
			for _, g := range shard.Groups {
				got = append(got, fmt.Sprintf("%s %s %d", g.Stream, g.Group, g.Lag))
			}
		}
		if slices.Sort(got); !slices.Equal(got, []string{"{a}\xff \xfe 1", "{b}\xff \xfe 1", "{c}\xff \xfe 1"}) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}
