package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"braid/cluster"
)

//go:embed console
var consoleFiles embed.FS

// contentPolicy lets the console load its own files and call its own node, and make no markup of a string.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	maxQuestionBytes = 1 << 20
	// maxQuestions bounds the memory and time that open consoles take from clients.
	maxQuestions = 16
	answerTime   = 10 * time.Second
)

// console answers the questions of the console's pages. They are all posted, since a key can be any bytes.
type console struct {
	node  *cluster.Node
	turns chan struct{}
}

func serveConsole(node *cluster.Node) http.Handler {
	c, mux := &console{node, make(chan struct{}, maxQuestions)}, http.NewServeMux()
	files, _ := fs.Sub(consoleFiles, "console") // fails only for a malformed name
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("POST /api/status", answerWith(c, c.status))
	mux.Handle("POST /api/traffic", answerWith(c, c.traffic))
	mux.Handle("POST /api/census", answerWith(c, c.census))
	mux.Handle("POST /api/search", answerWith(c, c.search))
	mux.Handle("POST /api/summaries", answerWith(c, c.summaries))
	mux.Handle("POST /api/inspect", answerWith(c, c.inspect))
	mux.Handle("POST /api/replay", answerWith(c, c.replay))
	mux.Handle("POST /api/rewind", answerWith(c, c.rewind))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// refusal is an error in the question, or a command's error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

func answerWith[Question, Answer any](c *console, answer func(context.Context, Question) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// No other site's page can send this type unasked, even from a browser that does not say where the page is from.
		if r.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "the request must have the type application/json", http.StatusUnsupportedMediaType)
			return
		}
		var question Question
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQuestionBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&question); err != nil {
			http.Error(w, fmt.Sprintf("the request must be JSON of at most %d bytes: %v", maxQuestionBytes, err), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), answerTime)
		defer cancel()
		select {
		case c.turns <- struct{}{}:
			defer func() { <-c.turns }()
		case <-ctx.Done():
			http.Error(w, "the node is busy with other consoles", http.StatusServiceUnavailable)
			return
		}
		result, err := answer(ctx, question)
		if _, refused := errors.AsType[refusal](err); refused {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(result) // the browser has gone
		}
	}
}
