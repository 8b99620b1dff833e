package examples

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"braid/jepsen/rig"
)

func TestSnippetsAreTheTestedCode(t *testing.T) {
	w := rig.NewWorld(t)
	read := func(path string) string {
		text, err := os.ReadFile(path)
		w.Must(err)
		return string(text)
	}
	for guide, sources := range map[string]map[string]string{
		"../event-store.md": {"go": read("eventstore/store.go"), "python": read("python/event_store.py")},
		"../job-queue.md":   {"go": read("jobqueue/queue.go"), "python": read("python/job_queue.py")},
	} {
		for language, source := range sources {
			snippets := regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(guide), -1)
			if len(snippets) == 0 {
				t.Errorf("%s has no %s", guide, language)
			}
			for _, snippet := range snippets {
				if !strings.Contains(source, "\n"+snippet[1]) {
					t.Errorf("%s has %s that is not in its program:\n%s", guide, language, snippet[1])
				}
			}
		}
	}
}

func build(w rig.World, name string) string {
	program, err := rig.Build(name, "./docs/examples/"+name)
	w.Must(err)
	return program
}

func TestEventStoreInGo(t *testing.T) {
	w := rig.NewWorld(t)
	checkEventStore(w, build(w, "eventstore"))
}

func TestJobQueueInGo(t *testing.T) {
	w := rig.NewWorld(t)
	checkJobQueue(w, build(w, "jobqueue"))
}

func checkEventStore(w rig.World, argv ...string) {
	server := startLossy(w)
	output, exitCode, err := w.Rig.Run(2*rig.Patience, append(argv, "--addr", server.addr)...)
	told := regexp.MustCompile(`(stock:\w+): 20 of 30 buyers`).FindStringSubmatch(output)
	if err != nil || exitCode != 0 || told == nil {
		w.Fatalf("exit code %d, %v:\n%s", exitCode, err, output)
	}
	var types []string
	for _, entry := range server.call(w, "XRANGE "+told[1]+" - +").Items {
		var event struct{ Type string }
		w.Must(json.Unmarshal([]byte(entry.Items[1].Field("event").Text), &event))
		types = append(types, event.Type)
	}
	if !slices.Equal(types, slices.Concat([]string{"received"}, slices.Repeat([]string{"reserved"}, 20), []string{"sold-out"})) {
		w.Errorf("the events are %v", types)
	}
}

func checkJobQueue(w rig.World, argv ...string) {
	server := startLossy(w)
	program, err := w.Start("program", nil, append(argv, "--addr", server.addr)...)
	w.Must(err)
	w.Must(rig.Eventually(rig.Patience, func() error {
		if err := program.Alive(); err != nil {
			return err
		}
		if done := strings.Count(program.Log(), "done "); done < 9 {
			return fmt.Errorf("%d jobs are done", done)
		}
		if pending := server.call(w, "XPENDING jobs workers"); pending.Items[0].Int() > 0 {
			return fmt.Errorf("some jobs are pending: %v", pending)
		}
		return nil
	}))
	w.Must(program.Signal(syscall.SIGINT))
	if exitCode, err := program.Wait(rig.Patience); err != nil || exitCode != 0 {
		w.Errorf("exit code %d, %v", exitCode, err)
	}

	jobs, waiting := server.call(w, "XRANGE jobs - +").Items, server.call(w, "XSCHEDULE LIST jobs").Items
	if len(jobs) != 10 || len(waiting) != 0 {
		w.Errorf("ten jobs were added, but the queue has %v and then %v", jobs, waiting)
	}
	for _, job := range jobs {
		fields := job.Items[1]
		if done := strings.Contains(program.Log(), "done "+fields.Field("id").Text); done == (fields.Field("payload").Text == "broken") {
			w.Errorf("%v is done: %t", job, done)
		}
	}
	if dead := server.call(w, "XRANGE {jobs}:dead - +").Items; len(dead) != 1 || dead[0].Items[1].Field("payload").Text != "broken" {
		w.Errorf("the dead letters are %v", dead)
	}
}
