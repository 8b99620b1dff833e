package diff

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var (
	stepMarks = regexp.MustCompile(`^(?:@(\d+) )?(& )?(\| )?(! )?`)
	argument  = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"']+)(?:\s+|$)`)
)

// ReadCases reads a case file, and returns each case once for RESP2 and once for RESP3.
//
// A line is a command in redis-cli's quoting, or a # comment. A blank line ends a case. Marks before a command
// set the fields of its Step, in this order: @N (Conn), & (Parks), | (Pipelined), ! (Inline).
func ReadCases(path string) ([]Script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var scripts []Script
	var unit Unit
	var firstLine int
	for i, line := range strings.Split(string(text)+"\n", "\n") {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "#"):
		case line != "":
			step, err := parseStep(line)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
			if unit == nil {
				firstLine = i + 1
			}
			unit = append(unit, step)
		case unit != nil:
			for _, protocol := range []int{2, 3} {
				scripts = append(scripts, Script{
					Name:     fmt.Sprintf("%s:%d", filepath.Base(path), firstLine),
					Protocol: protocol, Exclusive: true, Units: []Unit{unit}, Cleanup: resetServer(defaultNodeBytes),
				})
			}
			unit = nil
		}
	}
	return scripts, nil
}

func parseStep(line string) (Step, error) {
	marks := stepMarks.FindStringSubmatch(line)
	step := Step{Parks: marks[2] != "", Pipelined: marks[3] != "", Inline: marks[4] != ""}
	step.Conn, _ = strconv.Atoi(marks[1]) // without a mark, connection 0
	for rest := line[len(marks[0]):]; rest != ""; {
		match := argument.FindString(rest)
		if match == "" {
			return Step{}, fmt.Errorf("unbalanced quotes in %s", rest)
		}
		arg := strings.TrimSpace(match)
		switch arg[0] {
		case '\'':
			arg = arg[1 : len(arg)-1]
		case '"':
			var err error
			if arg, err = strconv.Unquote(arg); err != nil {
				return Step{}, fmt.Errorf("%s: %w", match, err)
			}
		}
		step.Args = append(step.Args, arg)
		rest = rest[len(match):]
	}
	return step, nil
}
