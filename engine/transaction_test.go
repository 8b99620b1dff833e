package engine

import (
	"strconv"
	"strings"
	"testing"
)

func (h *harness) watch(key string) Watch {
	h.t.Helper()
	_, args := WatchToken([]byte(key))
	token, err := strconv.Unquote(h.doArgs(args, 0))
	h.check(err)
	return Watch{[]byte(key), []byte(token)}
}

func (h *harness) transact(lines string, mode Mode, watches ...Watch) string {
	h.t.Helper()
	var members [][][]byte
	for line := range strings.SplitSeq(lines, ";") {
		members = append(members, words(line))
	}
	_, args := Transaction(watches, members)
	return h.doArgs(args, mode)
}

func TestTransactions(t *testing.T) {
	h := newHarness(t)
	for _, c := range []struct {
		lines string
		mode  Mode
		want  string
	}{
		{"SET a x; INCR a; APPEND a y; KEYS *; FLUSHALL; SET b 1", 0, `[+OK -` + string(errNotInteger) + ` 2 ["a"] +OK +OK]`},
		{"GET a; GET b", ReadOnly, `[nil "1"]`},
		{"GET b; DEL b", ReadOnly, "(needs log)"},
		{"braid.exec 0", 0, "[-ERR MULTI calls can not be nested]"},
	} {
		if got := h.transact(c.lines, c.mode); got != c.want {
			t.Errorf("%s: got %s, want %s", c.lines, got, c.want)
		}
	}
}

func TestWatch(t *testing.T) {
	for _, c := range []struct {
		before, between string
		trips           bool
	}{
		{"SET k 1", "SET k 1", true},
		{"SET k 1", "DEL k", true},
		{"SET k 1", "DEL k; SET k 1", true},
		{"SET k 1", "EXPIRE k 100", true},
		{"SET k 1", "RENAME k j; RENAME j k", true},
		{"SET k 1", "FLUSHALL", true},
		{"SET k 1 PX 5", "GET j", true},
		{"HSET k f v", "HSET k f v", true},
		{"SET j 1", "COPY j k", true},
		{"SET j 1", "SET k 1; DEL k", true},
		{"SET j 1", "FLUSHALL; DEL k", false},
		{"SET k 1", "SET k 2 NX; PERSIST k; COPY k j; RENAME k k; HSET k f v", false},
		{"SET k 1 PX 5; PEXPIRE k 5000", "GET k", false},
		{"HSET k f v", "HDEL k g; HSETNX k f w", false},
	} {
		h := newHarness(t)
		h.transact(c.before, 0)
		watch := h.watch("k")
		h.transact(c.between, 0)
		h.advance(10)
		h.reinstall()
		if got := h.transact("SET ran 1", 0, watch); (got == "nil-array") != c.trips || (h.do("EXISTS ran") == "0") != c.trips {
			t.Errorf("%s, WATCH k, %s: EXEC gave %s", c.before, c.between, got)
		}
	}
}
