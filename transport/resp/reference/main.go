// Command reference writes the command reference from the command table.
package main

import (
	"bytes"
	_ "embed"
	"log"
	"os"
	"slices"
	"strings"
	"text/template"

	"braid/engine"
)

//go:embed commands.md.tmpl
var page string

// section is one group of the table, under its heading.
type section struct {
	Title    string
	group    string
	Beyond   bool
	Commands []*engine.Command
}

func sections() []section {
	all := []section{
		{Title: "Streams", group: "stream"},
		{Title: "Streams, beyond Redis", group: "stream", Beyond: true},
		{Title: "Keys", group: "generic"},
		{Title: "Strings", group: "string"},
		{Title: "Hashes", group: "hash"},
		{Title: "Transactions", group: "transactions"},
		{Title: "Connection", group: "connection"},
		{Title: "Server", group: "server"},
		{Title: "Cluster", group: "cluster"},
	}
	for _, command := range engine.Commands() {
		i := slices.IndexFunc(all, func(s section) bool { return s.group == command.Group && s.Beyond == command.Beyond })
		if i < 0 {
			log.Fatalf("%s is in the group %q, which has no section", command.Name, command.Group)
		}
		// A container is listed only if it is a command by itself, or differs as a whole.
		if len(command.Subcommands) == 0 || command.Arity == -1 || command.Differs != "" {
			all[i].Commands = append(all[i].Commands, command)
		}
		all[i].Commands = append(all[i].Commands, command.Subcommands...)
	}
	return all
}

func render() ([]byte, error) {
	cell := strings.NewReplacer("|", `\|`).Replace
	var out bytes.Buffer
	err := template.Must(template.New("page").Funcs(template.FuncMap{
		"cell": cell,
		"usage": func(c *engine.Command) string {
			return cell(strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(c.Name, "|", " ")) + " " + c.Syntax))
		},
	}).Parse(page)).Execute(&out, sections())
	return out.Bytes(), err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FILE")
	}
	text, err := render()
	if err == nil {
		err = os.WriteFile(os.Args[1], text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
