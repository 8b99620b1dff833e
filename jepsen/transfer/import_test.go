//go:build heavy

package transfer

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"braid/jepsen/rig"
)

func (w world) redis(flags ...string) server {
	w.Helper()
	redis, err := w.StartRedis(flags...)
	w.Must(err)
	return w.dial(redis.Addr)
}

func TestImportFromRedis(t *testing.T) {
	w := newWorld(t)
	from, to := w.redis("--stream-node-max-entries", "10"), w.braid(3, 3)
	from.fill("")
	ids := from.fillModern("")
	want := contents(from)
	from.pipe("RPUSH queue 1", "ZADD ranks 1 a", "HSET sessions a 1", "HEXPIRE sessions 5000 FIELDS 1 a", "SETRANGE vast 70000000 x",
		"SELECT 3", "SET elsewhere 1", "SELECT 0",
		"ACL SETUSER reader on >pass ~* +@read +@transaction +time +info +config|get +select", "ACL SETUSER default off")

	to.run(nil, words("import", "redis://reader:wrong@"+from.addr), 1, "WRONGPASS")
	to.run(nil, words("import", "redis://reader@"+from.addr, "--source-password", "pass"), 0, fmt.Sprintf("Verified %d keys", len(want)),
		"Left out 4 keys", `"queue" (type list)`, `"ranks" (type zset)`, `"sessions" (a hash with fields that expire)`, `"vast" (a value of more`, "database 3")
	to.wantContents(want)
	to.checkModern("", ids)
	to.want("CONFIG GET stream-node-max-entries", `*[$"stream-node-max-entries" $"10"]`)

	to.run(nil, words("import", "redis://reader:pass@"+from.addr+"/3"), 0, "Verified 1 key ")
	to.want("GET elsewhere", `$"1"`)
}

func TestImportOverTLS(t *testing.T) {
	w := newWorld(t)
	cert, key := w.Certificate()
	stranger, _ := w.Certificate()
	for name, content := range map[string][]byte{"cert": cert, "key": key, "stranger": stranger} {
		w.Must(os.WriteFile(w.path(name), content, 0o600))
	}
	ports, err := w.Ports(1)
	w.Must(err)
	addr := rig.HostPort(rig.Loopback, ports[0])
	from := w.redis("--tls-port", fmt.Sprint(ports[0]), "--tls-cert-file", w.path("cert"), "--tls-key-file", w.path("key"), "--tls-auth-clients", "no")
	to := w.braid(1, 3)
	from.fill("")
	to.run(nil, words("import", "rediss://"+addr), 1, "unknown authority")
	to.run(nil, words("import", "rediss://"+addr, "--source-tls-ca", w.path("stranger")), 1, "unknown authority")
	to.run(nil, words("import", "redis://"+addr), 1, "rediss://")
	to.want("DBSIZE", ":0")
	to.run(nil, words("import", "rediss://"+addr, "--source-tls-ca", w.path("cert")), 0, "Verified")
	to.wantContents(contents(from))
}

func TestImportFromARedisCluster(t *testing.T) {
	w := newWorld(t)
	masters, err := w.StartRedisCluster(3)
	w.Must(err)
	var from []server
	var ids []string
	for i, tag := range []string{"{b}", "{c}", "{a}"} {
		from = append(from, w.dial(masters[i].Addr))
		from[i].fill(tag)
		ids = from[i].fillModern(tag)
	}
	to, want := w.braid(1, 2), contents(from...)
	to.run(nil, words("import", "redis://"+from[1].addr), 0, fmt.Sprintf("Verified %d keys", len(want)))
	to.wantContents(want)
	to.checkModern("{a}", ids)
}

func TestImportOverwritesNothing(t *testing.T) {
	w := newWorld(t)
	from, to := w.redis("--stream-node-max-entries", "10"), w.braid(1, 3)
	from.fill("")
	to.pipe("SET text mine", "XADD orders 1-1 mine 1", "SET other mine")
	want := contents(from, to)
	to.run(nil, words("import", "redis://"+from.addr), 1,
		"Did not overwrite 2 keys", "in 2 keys:\n  \"orders\"\n  \"text\"", "keeps stream-node-max-entries 100")
	to.wantContents(want)

	from.run(nil, words("import", "redis://"+from.addr), 1, "no answer from a Braid node at --addr")
}

func TestImportNamesTheStreamsWhoseRecordsItCannotRead(t *testing.T) {
	w := newWorld(t)
	from, to := w.redis("--rename-command", "DUMP", ""), w.braid(1, 1)
	from.fillModern("")
	to.run(nil, words("import", "redis://"+from.addr), 0, "without idempotence records", `"modern" (the source refuses`)
	to.want("XPENDING modern g", from.call("XPENDING", "modern", "g").String())
}

// relay stands in front of a server, and calls between before it passes on the second SCAN from the start.
func (w world) relay(addr string, between func()) string {
	listener, err := net.Listen("tcp", rig.HostPort(rig.Loopback, 0))
	w.Must(err)
	w.Cleanup(func() { _ = listener.Close() })
	var mu sync.Mutex
	scans := 0
	serve := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		upstream, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		go func() { _, _ = io.Copy(client, upstream) }()
		for in := bufio.NewReader(client); ; {
			command, err := rig.ReadReply(in)
			if err != nil {
				return
			}
			args := command.Texts()
			if mu.Lock(); strings.EqualFold(args[0], "scan") && args[1] == "0" {
				if scans++; scans == 2 {
					between()
				}
			}
			mu.Unlock()
			_, _ = upstream.Write(rig.AppendCommand(nil, args...))
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestImportNoticesASourceThatKeepsChanging(t *testing.T) {
	w := newWorld(t)
	from, to := w.redis(), w.braid(1, 3)
	from.fill("")
	changes := []string{
		"SET text other", "PERSIST number", "HSET many field7 other", "DEL small", "SET new 1", "XADD stream1 * f v", "XDEL stream2 2-1",
		"XACK orders billing 8-0", "XGROUP CREATECONSUMER never g c", "XSETID emptied 6-6",
	}
	relay := w.relay(from.addr, func() {
		for _, change := range changes {
			if _, err := rig.Call(from.addr, strings.Fields(change)...); err != nil {
				t.Error(err)
			}
		}
	})
	to.run(nil, words("import", "redis://"+relay), 1,
		fmt.Sprintf("in %d keys", len(changes)), `"small" (gone from the source)`, `"new" (missing from the cluster)`, "kept changing")
}

func TestExpiriesAndIdlePollsAreNoChange(t *testing.T) {
	w := newWorld(t)
	from, to := w.redis(), w.braid(1, 3)
	lines := []string{"XGROUP CREATE s g $ MKSTREAM", "XGROUP CREATECONSUMER s g c"}
	for i := range 5000 {
		lines = append(lines, fmt.Sprintf("SET brief%d v PX %d", i, 1+i))
	}
	from.pipe(lines...)
	relay := w.relay(from.addr, func() {
		time.Sleep(100 * time.Millisecond)
		if _, err := rig.Call(from.addr, "XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">"); err != nil {
			t.Error(err)
		}
	})
	to.run(nil, words("import", "redis://"+relay), 0, "Verified")
}

func TestAGigabyteGoesFromRedisThroughABackup(t *testing.T) {
	w := newWorld(t)
	const entryBytes, batchEntries = 1000, 1000
	batches := 1 << 30 / entryBytes / batchEntries
	if testing.Short() {
		batches = 8
	}
	from, r := w.redis(), rand.New(rand.NewPCG(2, 2))
	for batch := range batches {
		key := "long" // half of all entries
		if batch%2 == 1 {
			key = fmt.Sprint("short", batch%50)
		}
		var lines []string
		for range batchEntries {
			lines = append(lines, "XADD "+key+" * payload "+noise(r, entryBytes))
		}
		if batch < 50 && batch%2 == 1 || batch == 0 {
			lines = append(lines, "XGROUP CREATE "+key+" g 0")
		}
		from.pipe(append(lines, fmt.Sprintf("XREADGROUP GROUP g c%d COUNT 30 STREAMS %s >", batch%7, key))...)
	}
	from.fill("")
	from.fillModern("")
	want := contents(from)

	first, second := w.braid(3, 3), w.braid(1, 5)
	for _, step := range []struct {
		on   server
		args []string
	}{{first, words("import", "redis://"+from.addr)}, {first, words("backup", w.path("backup"))}, {second, words("restore", w.path("backup"))}} {
		began := time.Now()
		step.on.run(nil, step.args, 0)
		t.Logf("%s took %v", step.args[0], time.Since(began))
	}
	second.wantContents(want)
}
