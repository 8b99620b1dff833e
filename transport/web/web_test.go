package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"braid/cluster/clustertest"
)

func TestWhoGetsAnAnswer(t *testing.T) {
	config := Config{Node: clustertest.Start(t, 1, 1)[0], Password: "pw", Hosts: []string{"braid.example"}, Logger: slog.New(slog.DiscardHandler)}
	handler := New(config).Handler
	for _, test := range []struct {
		request string // a method, a URL and headers
		want    int
	}{
		{"GET http://localhost:8379/livez", http.StatusOK},
		{"GET http://127.0.0.1/readyz", http.StatusOK},
		{"GET http://[::1]:8379/metrics", http.StatusOK},
		{"GET http://Braid.Example/metrics", http.StatusOK},
		{"GET http://localhost/", http.StatusUnauthorized},
		{"GET http://localhost/main.js", http.StatusUnauthorized},
		{"POST http://localhost/api/search", http.StatusUnauthorized},
		{"GET http://any:pw@localhost/", http.StatusOK},
		{"POST http://any:pw@localhost/api/rewind Origin:http://page.example", http.StatusForbidden},
		{"GET http://localhost/debug/pprof/", http.StatusUnauthorized},
		{"POST http://localhost/metrics", http.StatusUnauthorized},
		{"GET http://any:guess@localhost/", http.StatusUnauthorized},
		{"GET http://any:pw@localhost/nothing", http.StatusNotFound},
		{"GET http://page.example/livez", http.StatusForbidden},
		{"GET http://localhost.page.example/metrics Sec-Fetch-Site:same-origin", http.StatusForbidden},
		{"GET http://localhost/metrics Sec-Fetch-Site:cross-site Sec-Fetch-Dest:script", http.StatusForbidden},
		{"GET http://localhost/metrics Sec-Fetch-Site:same-site Sec-Fetch-Dest:iframe", http.StatusForbidden},
		{"POST http://any:pw@localhost/ Sec-Fetch-Site:cross-site Sec-Fetch-Dest:document", http.StatusForbidden},
		{"GET http://localhost/metrics Origin:http://page.example", http.StatusForbidden},
		{"GET http://localhost/metrics Origin:null", http.StatusForbidden},
		{"GET http://localhost/metrics Origin:http://localhost", http.StatusOK},
		{"GET http://localhost/metrics Sec-Fetch-Site:cross-site Sec-Fetch-Dest:document", http.StatusOK},
	} {
		words := strings.Fields(test.request)
		request, response := httptest.NewRequest(words[0], words[1], nil), httptest.NewRecorder()
		if password, given := request.URL.User.Password(); given {
			request.SetBasicAuth(request.URL.User.Username(), password)
		}
		for _, header := range words[2:] {
			name, value, _ := strings.Cut(header, ":")
			request.Header.Set(name, value)
		}
		if handler.ServeHTTP(response, request); response.Code != test.want {
			t.Errorf("%s: got %d, want %d", test.request, response.Code, test.want)
		}
	}

	config.Hosts = nil
	response := httptest.NewRecorder()
	if New(config).Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://any.example/livez", nil)); response.Code != http.StatusOK {
		t.Errorf("with no list of hosts: got %d", response.Code)
	}
}

func TestALabelIsValidAndStandsForOneName(t *testing.T) {
	if name := `{заказы}:"dead" 1`; labelValue(name) != name {
		t.Errorf("%s became %s", name, labelValue(name))
	}
	pieces := []string{`\`, `"`, "x", "ff", "n", "\xff", "\n", "\x00", "é", "\xc3", "\uFFFD"}
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "name"), "")
		label := labelValue(name)
		if back, err := strconv.Unquote(`"` + strings.ReplaceAll(label, `"`, `\"`) + `"`); err != nil || back != name || !utf8.ValidString(label) {
			t.Fatalf("%q became %q", name, label)
		}
	})
}
