package resp

import (
	"crypto/tls"
	"maps"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"braid/cluster/clustertest"
)

// scrape returns the counts that are not 0, by name and label.
func (n *testNode) scrape(t *testing.T, names ...string) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(n.Server)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			count := m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			for _, name := range names {
				if count > 0 && strings.HasPrefix(family.GetName(), "braid_"+name+"_") {
					counts[name+" "+m.GetLabel()[0].GetValue()] = count
				}
			}
		}
	}
	return counts
}

// entries returns the slow log without its times and addresses.
func (c *client) entries(count string) string {
	return regexp.MustCompile(`:\d{10} :\d+ | 127\.0\.0\.1:\d+`).ReplaceAllString(c.do("slowlog get "+count), "")
}

func TestMetricsAndSlowLog(t *testing.T) {
	node := startNodes(t, 1, 3, Config{})[0]

	t.Run("counts", func(t *testing.T) {
		n := node.another(t, Config{Password: "pw"})
		c := dial(t, n.proxyAddr)
		c.play(`
			ping => -NOAUTH...
			auth pw => +OK
			xadd s 1-1 f v => 1-1
			xlen s => :1
			xadd s 1-2 f v => 1-2
			xadd s 1-2 f v => -ERR...
			get s => -WRONGTYPE...
			xreadgroup group g c block 5 streams s > => -NOGROUP...
			xread block 5 streams s $ => nil
			no-such-command => -ERR...`)
		want := map[string]float64{
			"commands auth": 1, "commands xadd": 3, "commands xlen": 1, "commands get": 1, "commands xreadgroup": 1, "commands xread": 1,
			"command_duration write": 4, "command_duration read": 2, "command_duration other": 1,
			"errors noauth": 1, "errors wrongtype": 1, "errors nogroup": 1, "errors other": 2,
		}
		if got := n.scrape(t, "commands", "command_duration", "errors"); !maps.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	})

	t.Run("entries", func(t *testing.T) {
		c := dial(t, node.another(t, Config{}).proxyAddr)
		c.play(`
			config get slowlog-log-slower-than slowlog-max-len => [slowlog-log-slower-than 10000 slowlog-max-len 128]
			config set slowlog-max-len 5 slowlog-log-slower-than -2 => -ERR CONFIG SET failed (possibly related to argument 'slowlog-log-slower-than') - argument must be between -1 and 9223372036854775807 inclusive
			config set slowlog-max-len 1k => -ERR CONFIG SET failed (possibly related to argument 'slowlog-max-len') - argument couldn't be parsed into an integer
			config get slowlog-max-len => [slowlog-max-len 128]
			slowlog get -2 => -ERR count should be greater than or equal to -1
			slowlog get 1 2 => -ERR unknown subcommand or wrong number of arguments for 'get'. Try SLOWLOG HELP.
			config set slowlog-max-len 1 stream-idmp-maxsize 100 => +OK
			multi => +OK
			config set slowlog-log-slower-than 0 => +QUEUED
			client setname me => +QUEUED
			exec => [+OK +OK]`)
		long := strings.Repeat("x", maxSlowArgBytes)
		for want, pipeline := range map[string][]string{
			"[echo " + long + "... (2 more bytes)] me]]":                       {"echo " + long + "yz"},
			"[exists" + strings.Repeat(" k", 30) + " ... (10 more arguments)]": {"exists" + strings.Repeat(" k", 40)},
			"[xrange s - +]":                                       {"ping", "xadd s * f v", "xrange s - +", "xlen s"},
			"[slowlog len]":                                        {"slowlog len", "xread block 20 streams s $"},
			"[auth (redacted)]":                                    {"auth pw"},
			"[hello 2 auth (redacted) (redacted)]":                 {"hello 2 auth default pw"},
			"[hello (redacted) (redacted)]":                        {"hello auth pw"},
			"[config set slowlog-max-len 1 (redacted) (redacted)]": {"config set slowlog-max-len 1 requirepass pw"},
			"[config set requirepass (redacted) (redacted)]":       {"config set requirepass pw pw"},
		} {
			c.send(pipeline...)
			for range pipeline {
				c.receive()
			}
			if got := c.entries("-1"); !strings.Contains(got, want) || strings.Count(got, "me]") != 1 {
				t.Errorf("%.50q gave %s, which lacks %s", pipeline, got, want)
			}
		}
		c.play(`
			config set slowlog-max-len 20 => +OK
			slowlog reset => +OK
			time => [...
			slowlog len => :2`)
		if got := c.entries("2"); !regexp.MustCompile(`^\[\[:\d+ \[slowlog len\] me\] \[:\d+ \[time\] me\]\]$`).MatchString(got) {
			t.Errorf("got %s", got)
		}
		c.play(`
			config set slowlog-log-slower-than -1 => +OK
			slowlog reset => +OK
			slowlog get => []`)
	})

	t.Run("idle time is not counted", func(t *testing.T) {
		const pause = 300 * time.Millisecond
		c := dial(t, node.another(t, Config{}).proxyAddr)
		c.play("config set slowlog-log-slower-than 300000 => +OK")
		clustertest.Eventually(t, func() error { // a busy machine can make anything slow
			c.play("slowlog reset => +OK")
			time.Sleep(pause)
			c.play("ping => +PONG\nxread block 300 streams s $ => nil\nping => +PONG")
			if got := c.entries("1"); got != "[]" {
				return replyError(got)
			}
			return nil
		})
	})
}

func TestATLSReadTakesEveryRecordThatHasArrived(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener := clustertest.Listen(t, "127.0.0.1:0")
	defer func() { _ = listener.Close() }()
	dialled := dial(t, listener.Addr().String()).Conn
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = accepted.Close() }()
	server := secure(accepted, certified.TLS)
	go server.(secureConn).Handshake() //nolint:errcheck // the client sees it
	c := clientOn(t, tls.Client(dialled, &tls.Config{InsecureSkipVerify: true}))
	got := make([]byte, 100)
	clustertest.Eventually(t, func() error { // loopback may lag behind a write
		for _, record := range []string{"a", "b", "c"} {
			c.raw(record)
		}
		if n, err := server.Read(got); err != nil || n < 3 {
			return replyError("read " + string(got[:n]))
		}
		return nil
	})
}
