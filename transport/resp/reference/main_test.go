package main

import (
	"bytes"
	"os"
	"testing"
)

func TestReferenceIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Fatal("docs/commands.md is stale: run go generate ./transport/resp")
	}
}

func TestEveryCommandHasASummary(t *testing.T) {
	for _, section := range sections() {
		if len(section.Commands) == 0 {
			t.Errorf("the section %s is empty", section.Title)
		}
		for _, command := range section.Commands {
			if command.Summary == "" {
				t.Errorf("%s has no summary", command.Name)
			}
		}
	}
}
