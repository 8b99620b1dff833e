package main

import (
	"strings"
	"testing"
)

func TestHelpHasExamples(t *testing.T) {
	for _, command := range newParser(t.Context(), new(commandLine)).Model.Children {
		if command.Name != "version" && !command.Hidden && !strings.Contains(command.Detail, "braid "+command.Name) {
			t.Errorf("braid %s --help has no example", command.Name)
		}
	}
}
