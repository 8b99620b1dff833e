package gossip

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"braid/transport/peer"
)

func TestJoinByName(t *testing.T) {
	startThree(t, spec{host: "braid.test", secret: "secret"})
}

func TestLongestHostNames(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("x", 63)+".", 3) + strings.Repeat("y", 61) + "."
	startThree(t, spec{host: longest})
	_, err := Start(Config{Self: peer.Card{PeerAddr: "x" + longest + ":65535"}})
	if err == nil || !strings.Contains(err.Error(), "is longer than") {
		t.Errorf("got %v", err)
	}
}

func TestBadSeedsDelayNothing(t *testing.T) {
	late, silent, own := listen(t), listen(t), listen(t)
	late.cut(true)
	a := start(t, spec{port: own, seeds: []string{
		silent.at("127.0.0.1"), unknownHost + ":1", "no port", own.at("alias.test"), late.at("b/%.test"),
	}})
	b := start(t, spec{port: late})
	eventually(t, "the seed has been tried", func() bool { return late.arrivals.Load() > 3 })
	late.cut(false)
	awaitAcquaintance(t, a, b)
}

func TestOutsidersCannotJoin(t *testing.T) {
	for name, outsider := range map[string]spec{
		"wrong secret":  {secret: "wrong"},
		"no secret":     {},
		"other cluster": {secret: "secret", cluster: "theirs"},
		"wrong key":     {secret: "secret", tamperWithOwn: func(c *Config) { c.Secret = "wrong" }},
		"no key":        {secret: "secret", tamperWithOwn: func(c *Config) { c.Secret = "" }},
		"wrong label":   {secret: "secret", tamperWithOwn: func(c *Config) { c.Cluster = "theirs" }},
	} {
		t.Run(name, func(t *testing.T) {
			a := start(t, spec{secret: "secret"})
			outsider.seeds = a.asSeed()
			b := start(t, outsider)
			eventually(t, "it has tried again and again, or joined", func() bool { return a.port.arrivals.Load() > 5 || a.members() > 1 })
			if a.members() != 1 || b.members() != 1 {
				t.Errorf("the two count %d and %d members", a.members(), b.members())
			}
			if outsider.tamperWithOwn == nil && len(a.network.Cards())+len(b.network.Cards()) != 2 {
				t.Errorf("cards were learned: %v and %v", a.network.Cards(), b.network.Cards())
			}
		})
	}
}

func TestRestartOnANewPort(t *testing.T) {
	a, b, c := startThree(t, spec{})
	for _, awaitDeath := range []bool{false, true, false} {
		c.stop()
		if awaitDeath {
			eventually(t, "it is thought dead", func() bool { return a.members() == 2 && b.members() == 2 })
		}
		c = start(t, spec{previous: c.card, seeds: b.asSeed()})
		awaitAcquaintance(t, a, b, c)
	}
}

func TestEveryAddressChanges(t *testing.T) {
	a, b, c := startThree(t, spec{})
	old, meetingPlace := []*node{a, b, c}, listen(t)
	var moved []*node
	for _, n := range old {
		n.stop()
	}
	for i, p := range []*port{listen(t), listen(t), meetingPlace} {
		n := start(t, spec{port: p, previous: old[i].card, seeds: []string{meetingPlace.at("braid.test")}})
		for _, remembered := range old {
			n.network.Learn(remembered.card)
		}
		moved = append(moved, n)
	}
	awaitAcquaintance(t, moved...)
}

func TestLongPartitionHeals(t *testing.T) {
	// Known cards must do, for the only seed is gone by then.
	a, b, c := startThree(t, spec{})
	b.stop()
	a.port.cut(true)
	c.port.cut(true)
	eventually(t, "each is alone", func() bool { return a.members() == 1 && c.members() == 1 })
	time.Sleep(3 * exchangeIntervals * interval) // memberlist forgets the dead in a third of this
	a.port.cut(false)
	c.port.cut(false)
	awaitAcquaintance(t, a, c)
}

func TestIdleCostIsTiny(t *testing.T) {
	const bytesPerInterval, connectionsPerExchange = 1500, 6
	a, b, c := startThree(t, spec{secret: "secret"})
	traffic := func() (bytes, connections int64) {
		for _, n := range []*node{a, b, c} {
			bytes, connections = bytes+n.port.bytesRead.Load(), connections+n.port.arrivals.Load()
		}
		return bytes, connections
	}
	// A busy machine makes members suspect each other, so one calm spell is enough.
	eventually(t, "traffic is low", func() bool {
		bytesBefore, connectionsBefore := traffic()
		time.Sleep(exchangeIntervals * interval)
		bytes, connections := traffic()
		bytes, connections = (bytes-bytesBefore)/exchangeIntervals, connections-connectionsBefore
		t.Logf("three nodes: %d bytes an interval, and %d connections in %d intervals", bytes, connections, exchangeIntervals)
		return bytes > 0 && bytes < bytesPerInterval && connections <= connectionsPerExchange
	})
}

func FuzzRoster(f *testing.F) {
	f.Add(sighting{3, "b.test:1"}.encode())
	f.Add([]byte("\x01" + `[{"Node":"b","Started":2,"PeerAddr":"b.test:1"}]`))
	f.Add([]byte("\x01" + `[{"Node":"b","ClientHost":"x\r\n"},{"Node":"self","Started":9},null]`))
	f.Add([]byte{formatVersion + 1})
	self := peer.Card{Node: "self", Started: 1}
	f.Fuzz(func(t *testing.T, input []byte) {
		network, err := peer.New(peer.Config{Listener: listen(t), Self: self})
		must(t, err)
		defer func() { must(t, network.Close()) }()
		r := newRoster(network, self)
		r.NotifyUpdate(&memberlist.Node{Name: "b", Meta: input})
		r.MergeRemoteState(input, false)
		if seen, ok := r.live["b"]; ok && string(seen.encode()) != string(input) {
			t.Errorf("read %+v", seen)
		}
		for _, card := range network.Cards() {
			if card.Node == self.Node && card != self || strings.ContainsAny(string(card.Node)+card.PeerAddr+card.ClientHost, " \r\n") {
				t.Errorf("learned %+v", card)
			}
		}
	})
}
