//go:build heavy

package console

import (
	"context"
	"slices"
	"strings"
	"testing"

	"braid/jepsen/rig"
)

// A visit is a tab on a node's console, and a client of the same node.
type visit struct {
	*tab
	cluster *rig.Cluster
	client  *rig.Conn
}

func newVisit(t *testing.T, browser context.Context, cluster *rig.Cluster) visit {
	v := visit{tab: openTab(t, browser, cluster.Nodes[0].HTTPAddr()), cluster: cluster}
	var err error
	v.client, err = cluster.Nodes[0].DialProxy()
	v.must(err)
	t.Cleanup(func() { _ = v.client.Close() })
	return v
}

func (v visit) call(args ...string) rig.Reply {
	v.Helper()
	reply, err := v.client.Call(args...)
	v.must(err)
	return reply
}

func (v visit) say(command string) rig.Reply {
	v.Helper()
	return v.call(strings.Fields(command)...)
}

// repeat pipelines a command for each number from 1 to count.
func (v visit) repeat(count int, command func(n int) string) {
	v.Helper()
	const batch = 2000
	for first := 1; first <= count; first += batch {
		size := min(batch, count+1-first)
		for n := range size {
			v.client.Queue(strings.Fields(command(first + n))...)
		}
		v.must(v.client.Flush())
		for range size {
			reply, err := v.client.Receive()
			v.must(err)
			v.must(reply.Err())
		}
	}
}

func TestConsole(t *testing.T) {
	// With four nodes, the loss of two stops some shards and not others.
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{Nodes: 4, Shards: 4})
	if err != nil {
		t.Fatal(err)
	}
	browser := startBrowser(t)
	for _, story := range []struct {
		name string
		tell func(visit)
	}{
		{"cluster", showsTheCluster},
		{"search", findsStreams},
		{"entries", pagesJumpsAndTails},
		{"text", showsEverythingAsText},
		{"large values", cutsLargeValues},
		{"group", showsAndRewindsAGroup},
		{"policy", showsPolicyAndSchedule},
		{"dead letters", replaysADeadLetter},
		{"keyboard", worksByKeyboard},
		{"themes and widths", fitsThemesAndWidths},
		{"watchfulness", noticesFaultsOfAPage},
		{"no leader", explainsAShardWithoutALeader}, // it kills nodes
	} {
		if testing.Short() && slices.Contains([]string{"search", "large values", "themes and widths"}, story.name) {
			continue
		}
		t.Run(story.name, func(t *testing.T) { story.tell(newVisit(t, browser, cluster)) })
	}
	t.Run("password", func(t *testing.T) { asksForThePassword(t, browser) })
}
