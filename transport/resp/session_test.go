package resp

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"braid/cluster"
	"braid/engine"
)

func TestEveryConnectionCommandHasAHandler(t *testing.T) {
	listed := 0
	for _, container := range engine.Commands() {
		for _, command := range append([]*engine.Command{container}, container.Subcommands...) {
			// A container that needs a subcommand is never run itself.
			if command.Flags&engine.Connection != 0 && (command.Subcommands == nil || command.Arity == -1) {
				if listed++; handlers[command.Name] == nil {
					t.Errorf("%s has no handler", command.Name)
				}
			}
		}
	}
	if listed != len(handlers) {
		t.Errorf("%d handlers for %d commands", len(handlers), listed)
	}
}

func TestSession(t *testing.T) {
	n := startNodes(t, 1, 1, Config{Version: "1.2.3"})[0]

	t.Run("protocols", func(t *testing.T) {
		c := dial(t, n.proxyAddr)
		id := c.do("client id")
		c.play(`
			get absent => nil
			hello 4 => -NOPROTO unsupported protocol version
			hello 3 setname me => {server redis version 8.8.0 proto :3 id $0 mode standalone role master modules []}
			hset h f v => :1
			hgetall h => {f v}
			client getname => me
			reset => +RESET
			hgetall h => [f v]
			client getname => nil
			select 0 => +OK
			select 1 => -ERR DB index is out of range
			cluster slots => -ERR This instance has cluster support disabled
			nosuch a => -ERR unknown command 'nosuch', with args...
			braid.tick => -ERR unknown command 'braid.tick'
			function flush => +OK
			wait 0 0 => :0
			wait 1 20 => :0
			waitaof 1 0 0 => [:1 :0]
			client help => [+CLIENT takes...
			xinfo help => [+XINFO...
			quit => +OK`, id)
		c.expectClosed()
	})

	t.Run("inline commands, a byte at a time", func(t *testing.T) {
		c := dial(t, n.clusterAddr)
		for _, b := range []byte("\r\nSET inline \"a\\x20b\"\n" + encode("GET", "inline")) {
			c.raw(string(b))
		}
		c.expect("+OK", "a b")
	})

	t.Run("a client that closes its side still gets its replies", func(t *testing.T) {
		c := dial(t, n.proxyAddr)
		c.send("set half 1", "get half")
		_ = c.Conn.(interface{ CloseWrite() error }).CloseWrite()
		c.expect("+OK", "1")
		c.expectClosed()
	})

	t.Run("text cannot forge a reply", func(t *testing.T) {
		c := dial(t, n.proxyAddr)
		const forged = "x\r\n+OK\r\n"
		for _, args := range [][]string{{forged}, {"client", forged}, {"hello", "3", forged}, {"client", "setname", forged}, {"config", "set", forged, "1"}} {
			c.raw(encode(args...) + encode("ping"))
			c.expect("-ERR ...", "+PONG")
		}
	})

	t.Run("settings", func(t *testing.T) {
		dial(t, n.proxyAddr).play(`
			config get SAVE appendonly nosuch => [SAVE  appendonly yes]
			config set stream-node-max-entries 7 stream-idmp-maxsize 0 => -ERR CONFIG SET failed (possibly related to argument 'stream-idmp-maxsize')...
			config get stream-*-entries => [stream-node-max-entries 100]
			config set appendonly no => -ERR CONFIG SET failed (possibly related to argument 'appendonly') - can't set immutable config
			config set stream-node-max-entries 7 stream-idmp-maxsize 9 => +OK
			config get *-entries stream-idmp-maxsize *-entries => [stream-node-max-entries 7 stream-idmp-maxsize 9]`)
	})

	t.Run("introspection", func(t *testing.T) {
		c := dial(t, n.clusterAddr)
		c.play(`
			command getkeys xreadgroup group g c streams a b > > => [a b]
			command getkeys xgroup create s g 0 => [s]
			command getkeys xgroup create => -ERR Invalid number of arguments specified for command
			command getkeys ping => -ERR The command has no key arguments
			command getkeys nosuch => -ERR Invalid command specified
			command info echo nosuch => [[echo :2 [+loading +stale +fast] :0 :0 :0 [+@fast +@connection] [] [] []] nil]
			command list filterby pattern xgroup|des* => [xgroup|destroy]
			command docs echo nosuch => [echo [summary Replies with its argument. group connection arguments [[name message type string display_text message]]]]
			command => [[append...
			command docs => [append...
			flushall => +OK
			set a 1 => +OK
			set b 1 ex 1000 => +OK`)
		var info string
		awaitValue(t, "a keyspace in INFO, which leaves out a slow one", func() bool {
			info = c.do("info")
			return strings.Contains(info, "db0:")
		}, true)
		for _, want := range []string{"redis_mode:cluster", "braid_version:1.2.3", "loading:0", "cluster_enabled:1", "db0:keys=2,expires=1"} {
			if !strings.Contains(info, "\r\n"+want+"\r\n") {
				t.Errorf("INFO lacks %s:\n%s", want, info)
			}
		}
	})

	t.Run("administration", func(t *testing.T) {
		c := dial(t, n.proxyAddr)
		var status cluster.Status
		if err := json.Unmarshal([]byte(c.do("braid status")), &status); err != nil || !status.Healthy {
			t.Errorf("status: %+v, %v", status, err)
		}
		c.play(`
			braid verify => {"equal":true...
			braid snapshot => +OK`)
	})

	t.Run("every tracked read is invalidated", func(t *testing.T) {
		dial(t, n.proxyAddr).play(`
			hello 3 => {...
			client tracking on bcast => -ERR CLIENT TRACKING does not support bcast in Braid
			client tracking on optin => +OK
			get t => nil
			client caching yes => +OK
			client getredir => :0
			multi => +OK
			get t => +QUEUED
			exec => [nil]
			=> >[invalidate [t]]
			get t => nil
			client tracking off => +OK
			client tracking on => +OK
			set t 1 => +OK
			mget t u => [1 nil]
			=> >[invalidate [t]]
			=> >[invalidate [u]]
			ping => +PONG`)
	})

	t.Run("list, unblock and kill", func(t *testing.T) {
		admin, c := dial(t, n.clusterAddr), dial(t, n.proxyAddr)
		id := c.do("client id")[1:]
		for _, unblock := range [][2]string{{"timeout", "nil"}, {"error", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"}} {
			c.send("client setname reader", "xread block 0 streams quiet $")
			c.expect("+OK")
			n.awaitBlocked(t, 1)
			line := admin.do("client list id " + id)
			for _, want := range []string{"name=reader", "flags=b", "cmd=xread", "addr=" + c.LocalAddr().String()} {
				if !strings.Contains(line, " "+want+" ") {
					t.Errorf("%q lacks %s", line, want)
				}
			}
			admin.play("info clients => # Clients...\nclient unblock $0 $1 => :1\nclient unblock $0 => :0", id, unblock[0])
			c.expect(unblock[1])
		}
		c.send("xread block 0 streams served $")
		n.awaitBlocked(t, 1)
		admin.play("xadd served 1 f v => 1-0\nclient unblock $0 => :0", id)
		c.expect("[[served [[1-0 [f v]]]]]")
		c.send("xread block 0 streams quiet $")
		n.awaitBlocked(t, 1)
		admin.play("client kill id $0 => :1\nclient kill id $0 => :0", id)
		c.expectClosed()
		n.awaitBlocked(t, 0)
		admin.play("client kill $0 => +OK", admin.LocalAddr().String())
		admin.expectClosed()
	})

	t.Run("a blocked reader that leaves is given nothing", func(t *testing.T) {
		c, gone := dial(t, n.proxyAddr), dial(t, n.proxyAddr)
		c.play("xgroup create left g $ mkstream => +OK")
		gone.send("xreadgroup group g c block 0 streams left >", "set after 1")
		n.awaitBlocked(t, 1)
		_ = gone.Close()
		n.awaitBlocked(t, 0)
		c.play(`
			xadd left 1 f v => 1-0
			xpending left g => [:0 nil nil nil]
			exists after => :0`)
	})

	t.Run("a group read behind a write answers once, and blocks if it finds nothing", func(t *testing.T) {
		for _, key := range []string{"tried:2", "tried:3"} {
			c, feeder := dial(t, n.proxyAddr), dial(t, n.proxyAddr)
			c.do("hello " + key[len(key)-1:])
			feeder.play("xgroup create $0 block $ mkstream => +OK\nxadd $0 1 f v => 1-0", key)
			read := "xreadgroup group block c block 0 streams " + key + " >"
			c.send("xack "+key+" block 0-1", read, "xack "+key+" block 1-0", read, "xack "+key+" block 2-0", strings.Replace(read, "block", "absent", 1), "ping")
			c.expect(":0")
			first := c.receive()
			c.expect(":1")
			n.awaitBlocked(t, 1)
			feeder.play("xadd $0 2 f v => 2-0", key)
			if second := c.receive(); !strings.Contains(first, "[[1-0 [f v]]]") || !strings.Contains(second, "[[2-0 [f v]]]") {
				t.Errorf("the reads got %s and %s", first, second)
			}
			c.expect(":1", "-NOGROUP...", "+PONG")
		}
	})

	t.Run("commands behind a blocked one wait for it", func(t *testing.T) {
		c, feeder := dial(t, n.proxyAddr), dial(t, n.proxyAddr)
		c.send("ping", "xread block 0 streams fed $", "echo early")
		c.expect("+PONG")
		n.awaitBlocked(t, 1)
		late := strings.Repeat("x", 300_000)
		c.send("echo " + late)
		feeder.play("xadd fed 1 f v => 1-0")
		c.expect("[[fed [[1-0 [f v]]]]]", "early", late)
		c.play("xread block 10 streams fed $ => nil")
	})

	t.Run("a browser is turned away", func(t *testing.T) {
		for _, opening := range []string{
			"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", "GET /x HTTP/1.1\r\n", "\r\nhost: localhost\r\n", "\x16\x03\x01\r\n", "\x00\x03\r\n",
		} {
			c := dial(t, n.proxyAddr)
			c.raw(opening + "SET browser 1\r\n")
			c.expectClosed()
		}
		dial(t, n.proxyAddr).play("exists browser => :0")
	})

	t.Run("password", func(t *testing.T) {
		var log bytes.Buffer
		t.Cleanup(func() {
			if strings.Contains(log.String(), "sesame") {
				t.Errorf("the password is in the log: %s", &log)
			}
		})
		guarded := n.another(t, Config{Password: "sesame", Logger: slog.New(slog.NewTextHandler(&log, nil))})
		dial(t, guarded.proxyAddr).play(`
			get a => -NOAUTH Authentication required.
			braid status => -NOAUTH Authentication required.
			hello 3 => -NOAUTH HELLO must...
			auth sesam => -WRONGPASS...
			auth other sesame => -WRONGPASS...
			hello 3 auth default sesame! => -WRONGPASS...
			auth sesame => +OK
			echo $0 => $0
			config get requirepass => []
			reset => +RESET
			ping => -NOAUTH Authentication required.
			hello 2 auth default sesame => [server...
			ping => +PONG`, strings.Repeat("x", 20_000))
		c := dial(t, guarded.clusterAddr)
		c.raw("*2\r\n$4\r\nAUTH\r\n$20000\r\nsesame")
		c.expect("-ERR Protocol error: unauthenticated bulk length")
		c.expectClosed()
	})

	t.Run("TLS", func(t *testing.T) {
		certified := httptest.NewTLSServer(nil)
		certified.Close()
		secure := n.another(t, Config{TLS: certified.TLS})
		dial(t, secure.proxyAddr).play("ping => -ERR this port needs TLS")
		conn, err := tls.Dial("tcp", secure.proxyAddr, &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			t.Fatal(err)
		}
		clientOn(t, conn).play(`
			set secure $0 => +OK
			xread block 5 streams quiet $ => nil
			get secure => $0`, strings.Repeat("x", 1<<20))
	})
}

func TestParseSyntax(t *testing.T) {
	var show func([]argument, string) string
	show = func(arguments []argument, separator string) string {
		var words []string
		for _, a := range arguments {
			word := map[string]string{
				"block": "(" + show(a.parts, " ") + ")", "oneof": "<" + show(a.parts, "|") + ">", "pure-token": "'" + a.name + "'", "key": "KEY", "string": a.name,
			}[a.kind]
			words = append(words, word+map[bool]string{true: "+"}[a.multiple]+map[bool]string{true: "?"}[a.optional])
		}
		return strings.Join(words, separator)
	}
	for syntax, want := range map[string]string{
		"key [NX|EX seconds] *|id":      "KEY <'NX'|('EX' seconds)>? <'*'|id>",
		"field value [field value ...]": "(field value)+",
		"key [id ...]":                  "KEY id+?",
		"[FILTERBY <A b|C d>]":          "('FILTERBY' <('A' b)|('C' d)>)?",
	} {
		if got := show(parseSyntax(syntax), " "); got != want {
			t.Errorf("%s: got %s, want %s", syntax, got, want)
		}
	}
}
