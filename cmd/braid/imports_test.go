package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport lists what each folder may import of Braid, besides itself and internal.
var mayImport = map[string][]string{
	"internal":       {},
	"slots":          {},
	"engine":         {"slots"},
	"fsm":            {"engine", "slots"},
	"cluster":        {"fsm", "engine", "slots", "transport/peer"},
	"transport/peer": {},
	"transport/resp": {"cluster", "engine", "slots"},
	"transport/web":  {"cluster", "engine", "slots"},
	"cmd":            {"cluster", "engine", "slots", "transport/resp", "transport/web"},
	"jepsen":         {},
	"docs":           {},
}

func folderOf(importPath string) string {
	for folder := range mayImport {
		if strings.HasPrefix(importPath+"/", "braid/"+folder+"/") {
			return folder
		}
	}
	return importPath
}

func goList(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestImportsRunOneWay(t *testing.T) {
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "braid/...")) {
		paths := strings.Fields(line)
		from := folderOf(paths[0])
		for _, path := range paths[1:] {
			to := folderOf(path)
			if strings.HasPrefix(path, "braid/") && to != from && to != "internal" && !slices.Contains(mayImport[from], to) {
				t.Errorf("%s imports %s", paths[0], path)
			}
			if (from == "engine" || from == "fsm") && (path == "net" || strings.Contains(path, "hashicorp")) {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestFaultHooksStayOutOfTheRelease(t *testing.T) {
	const hooks = "braid/cmd/braid/faults"
	if strings.Contains(goList(t, "-deps", "."), hooks) || !strings.Contains(goList(t, "-deps", "-tags", "faults", "."), hooks) {
		t.Error("the tag \"faults\" does not decide whether the hooks are linked")
	}
}

func TestTheImageIsBuiltFromEveryFolderThatTheBinaryNeeds(t *testing.T) {
	rules, err := os.ReadFile("../../deploy/Dockerfile.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range strings.Fields(goList(t, "-deps", ".")) {
		if parts := strings.Split(path, "/"); parts[0] == "braid" && !slices.Contains(strings.Fields(string(rules)), "!"+parts[1]) {
			t.Errorf("deploy/Dockerfile.dockerignore leaves out %s", path)
		}
	}
}
