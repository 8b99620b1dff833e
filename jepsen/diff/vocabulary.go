package diff

import "strings"

const unknownCommand = "NOSUCHCOMMAND"

type command struct {
	name   string
	family Family
	weight int
	// options are the keywords that it takes. Each must be seen in a command that succeeded.
	options string
	make    func(*generator) []string
	// exclusive commands see or change more than their script's keys.
	exclusive bool
	// literal commands are never mutated. They make their own mistakes.
	literal bool
}

// vocabulary is every command that anyCommand draws from. Transactions, sessions and blocking scenarios add theirs.
func vocabulary() []command {
	var commands []command
	var family Family
	add := func(names string, weight int, options string, build func(g *generator, name string) []string) {
		for name := range strings.SplitSeq(names, ",") {
			commands = append(commands, command{
				name: name, family: family, weight: weight, options: options,
				make:      func(g *generator) []string { return append(g.words(strings.Fields(name)...), build(g, name)...) },
				exclusive: name == "DBSIZE" || strings.HasPrefix(name, "FLUSH"),
			})
		}
	}

	family = Streams
	add("XADD", 60, "NOMKSTREAM KEEPREF DELREF ACKED IDMP IDMPAUTO MAXLEN MINID = ~ LIMIT *", (*generator).xadd)
	add("XTRIM", 8, "KEEPREF DELREF ACKED MAXLEN MINID = ~ LIMIT", (*generator).xtrim)
	add("XLEN", 3, "", (*generator).xlen)
	add("XRANGE,XREVRANGE", 7, "COUNT - +", (*generator).xrange)
	add("XDEL", 8, "", (*generator).xdel)
	add("XDELEX,XACKDEL", 8, "KEEPREF DELREF ACKED IDS", (*generator).xdelex)
	add("XSETID", 4, "ENTRIESADDED MAXDELETEDID", (*generator).xsetid)
	add("XCFGSET", 3, "IDMP-DURATION IDMP-MAXSIZE", (*generator).xcfgset)
	add("XIDMPRECORD", 6, "", (*generator).xidmprecord)
	add("XREAD", 9, "COUNT BLOCK STREAMS $ +", (*generator).xread)
	add("XREADGROUP", 36, "GROUP COUNT BLOCK CLAIM NOACK STREAMS >", (*generator).xread)
	add("XACK", 9, "", (*generator).xack)
	add("XNACK", 10, "SILENT FAIL FATAL IDS RETRYCOUNT FORCE", (*generator).xnack)
	add("XPENDING", 12, "IDLE", (*generator).xpending)
	add("XCLAIM", 14, "IDLE TIME RETRYCOUNT FORCE JUSTID LASTID", (*generator).xclaim)
	add("XAUTOCLAIM", 9, "COUNT JUSTID", (*generator).xautoclaim)
	add("XGROUP CREATE", 5, "MKSTREAM ENTRIESREAD $", (*generator).xgroupPosition)
	add("XGROUP SETID", 5, "ENTRIESREAD $", (*generator).xgroupPosition)
	add("XGROUP DESTROY", 1, "", (*generator).keyAndGroup)
	add("XGROUP CREATECONSUMER,XGROUP DELCONSUMER", 2, "", (*generator).keyGroupAndConsumer)
	add("XINFO STREAM", 7, "FULL COUNT", (*generator).xinfoStream)
	add("XINFO GROUPS", 12, "", (*generator).xlen)
	add("XINFO CONSUMERS", 4, "", (*generator).keyAndGroup)

	family = Keys
	add("DEL,UNLINK", 1, "", (*generator).keysAnywhere)
	add("EXISTS", 2, "", (*generator).keysAnywhere)
	add("TYPE,TTL,PTTL,EXPIRETIME,PEXPIRETIME,PERSIST", 2, "", (*generator).oneKey)
	add("EXPIRE,PEXPIRE,EXPIREAT,PEXPIREAT", 2, "NX XX GT LT", (*generator).expire)
	add("RENAME,RENAMENX", 2, "", (*generator).rename)
	add("COPY", 3, "DB REPLACE", (*generator).rename)
	add("KEYS", 2, "", (*generator).keysPattern)
	add("SCAN", 2, "MATCH COUNT TYPE", (*generator).scan)
	add("DBSIZE", 4, "", (*generator).nothing)
	add("FLUSHALL,FLUSHDB", 4, "SYNC ASYNC", (*generator).flush)

	family = Strings
	add("SET", 12, "NX XX GET EX PX EXAT PXAT KEEPTTL", (*generator).set)
	add("GET,GETDEL,STRLEN,INCR,DECR", 2, "", (*generator).stringKey)
	add("SETNX,GETSET,APPEND", 2, "", (*generator).stringKeyAndValue)
	add("SETEX,PSETEX", 1, "", (*generator).setex)
	add("GETEX", 3, "EX PX EXAT PXAT PERSIST", (*generator).getex)
	add("MGET", 2, "", (*generator).keysAnywhere)
	add("MSET,MSETNX", 2, "", (*generator).mset)
	add("INCRBY,DECRBY,INCRBYFLOAT", 3, "", (*generator).incrby)
	add("GETRANGE,SETRANGE", 2, "", (*generator).stringRange)

	family = Hashes
	add("HSET,HMSET", 4, "", (*generator).hset)
	add("HSETNX,HINCRBY,HINCRBYFLOAT", 2, "", (*generator).hashUpdate)
	add("HGET,HEXISTS,HSTRLEN,HMGET,HDEL", 2, "", (*generator).hashFields)
	add("HGETALL,HLEN,HKEYS,HVALS", 1, "", (*generator).hashKey)
	add("HSCAN", 2, "MATCH COUNT NOVALUES", (*generator).hscan)

	family = Connection
	add("PING,ECHO", 1, "", (*generator).echo)
	add("SELECT", 1, "", (*generator).database)
	add("FUNCTION FLUSH", 1, "SYNC ASYNC", (*generator).flushMode)
	add(unknownCommand, 1, "", (*generator).echo)

	return append(commands,
		command{name: "COMMAND GETKEYS", family: Connection, weight: 3, make: (*generator).commandGetKeys, literal: true},
		command{name: "CONFIG SET", family: Settings, weight: 12, make: (*generator).configSet, exclusive: true, literal: true},
		command{name: "CONFIG GET", family: Settings, weight: 4, make: (*generator).configGet, exclusive: true, literal: true},
	)
}
