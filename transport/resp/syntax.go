package resp

import (
	"regexp"
	"slices"
	"strings"

	"braid/engine/reply"
)

// argument is a part of a command's syntax, as COMMAND DOCS describes it. redis-cli makes its hints from these.
type argument struct {
	name     string
	kind     string // string, key, pure-token, oneof or block
	optional bool
	multiple bool
	parts    []argument
}

var syntaxWords = regexp.MustCompile(`[][<>|]|[^][<>| ]+`)

// parseSyntax reads the table's notation: [optional], <grouped>, this|that, and "..." for repetition.
func parseSyntax(syntax string) []argument {
	words := syntaxWords.FindAllString(syntax, -1)
	return parseArguments(&words, false)
}

// parseArguments reads up to a closing bracket. Inside brackets, "|" divides
// whole sequences; outside them it joins only its two neighbours.
func parseArguments(words *[]string, bracketed bool) (sequence []argument) {
	var alternatives []argument
	for joining := false; len(*words) > 0; {
		word := (*words)[0]
		*words = (*words)[1:]
		next := argument{name: word, kind: "string"}
		switch {
		case word == "]" || word == ">":
			if alternatives != nil {
				return []argument{{name: "choice", kind: "oneof", parts: append(alternatives, block(sequence))}}
			}
			return sequence
		case word == "|" && bracketed:
			alternatives, sequence = append(alternatives, block(sequence)), nil
			continue
		case word == "|":
			joining = len(sequence) > 0
			continue
		case word == "...":
			if len(sequence) > 0 {
				sequence = []argument{block(sequence)}
				sequence[0].multiple = true
			}
			continue
		case word == "[" || word == "<":
			next = block(parseArguments(words, true))
			if before, repeats := cutRepeated(sequence, next); repeats {
				sequence = before
			} else {
				next.optional = next.optional || word == "["
			}
		case word == "key":
			next.kind = "key"
		case word == strings.ToUpper(word):
			next.kind = "pure-token"
		}
		if last := len(sequence) - 1; joining {
			sequence[last], joining = either(sequence[last], next), false
		} else {
			sequence = append(sequence, next)
		}
	}
	return sequence
}

// cutRepeated removes the "a b" of "a b [a b ...]", since an argument that is multiple stands for both.
func cutRepeated(sequence []argument, next argument) (before []argument, repeats bool) {
	unit := next.parts
	if unit == nil {
		unit = []argument{next}
	}
	start := len(sequence) - len(unit)
	if !next.multiple || start < 0 || !slices.EqualFunc(sequence[start:], unit, func(a, b argument) bool { return a.name == b.name }) {
		return sequence, false
	}
	return sequence[:start], true
}

func block(sequence []argument) argument {
	if len(sequence) == 1 {
		return sequence[0]
	}
	return argument{name: "group", kind: "block", parts: sequence}
}

func either(first, second argument) argument {
	if first.kind != "oneof" {
		first = argument{name: "choice", kind: "oneof", parts: []argument{first}}
	}
	first.parts = append(slices.Clip(first.parts), second)
	return first
}

func writeArguments(w *reply.Writer, arguments []argument) {
	w.BulkString("arguments")
	w.Array(len(arguments))
	for _, a := range arguments {
		start, fields := w.Mark(), 3
		textField(w, "name", strings.ToLower(a.name))
		textField(w, "type", a.kind)
		switch a.kind {
		case "pure-token":
			textField(w, "token", a.name)
		case "oneof", "block":
			writeArguments(w, a.parts)
		default:
			textField(w, "display_text", a.name)
		}
		var flags []string
		if a.optional {
			flags = append(flags, "optional")
		}
		if a.multiple {
			flags = append(flags, "multiple")
		}
		if flags != nil {
			fields++
			w.BulkString("flags")
			writeSet(w, flags, w.Simple)
		}
		w.MapAt(start, fields)
	}
}
