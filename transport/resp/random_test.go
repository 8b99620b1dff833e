package resp

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"braid/engine"
)

// Commands are put together at random from the words of their syntax. Whatever
// they mean, each gets exactly one well-formed reply, in its place.
func TestRandomPipelinesStayInStep(t *testing.T) {
	n := startNodes(t, 1, 3, Config{})[0]
	// These would end the connection, wait, hide a marker, or close the cluster.
	left := []string{"quit", "client|kill", "wait", "waitaof", "braid|restore", "braid|snapshot", "braid|verify", "echo"}
	var commands []*engine.Command
	for _, container := range engine.Commands() {
		for _, command := range append([]*engine.Command{container}, container.Subcommands...) {
			if !slices.Contains(left, command.Name) {
				commands = append(commands, command)
			}
		}
	}
	for _, common := range []string{"multi", "exec", "xread", "xreadgroup", "watch"} {
		commands = append(commands, slices.Repeat([]*engine.Command{engine.Find([]byte(common))}, 8)...)
	}
	values := append(n.keyPerShard("k"), "", "0", "1", "2", "3", "-1", "*", ">", "$", "a\r\nb", "xgroup|create", "9223372036854775807")

	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := dial(t, []string{n.clusterAddr, n.proxyAddr}[seed%2])
		var sent [][]string
		var pipeline strings.Builder
		for range 100 {
			command := commands[random.IntN(len(commands))]
			args := strings.Split(command.Name, "|")
			options := slices.DeleteFunc(syntaxWords.FindAllString(command.Syntax, -1), func(word string) bool {
				return word != strings.ToUpper(word) || len(word) < 2 || word == "BLOCK"
			})
			for count := max(command.Arity, -command.Arity+random.IntN(4)); len(args) < count; {
				from := values
				if len(options) > 0 && random.IntN(3) == 0 {
					from = options
				}
				args = append(args, from[random.IntN(len(from))])
			}
			sent = append(sent, args)
			pipeline.WriteString(encode(args...))
		}
		marker := strconv.Itoa(random.Int())
		c.raw(pipeline.String() + encode("reset") + encode("echo", marker))
		var replies []string
		for _, args := range append(sent, nil, nil) {
			got, err := c.tryReceive()
			for err == nil && strings.HasPrefix(got, ">[") {
				got, err = c.tryReceive()
			}
			if replies = append(replies, got); err != nil {
				t.Fatalf("seed %d, %q: %v", seed, args, err)
			}
		}
		if last := replies[len(sent):]; !slices.Equal(last, []string{"+RESET", marker}) {
			t.Fatalf("seed %d: the replies are out of step, and end with %.80q", seed, last)
		}
	}
}
