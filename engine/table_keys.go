package engine

import "strings"

// keyed makes the row of a command whose keys are arguments 1 to lastKey. usage is its name and syntax.
func keyed(usage string, arity, lastKey int, flags Flags, run func(*call) error, summary string) *Command {
	name, syntax, _ := strings.Cut(usage, " ")
	c := &Command{Name: strings.ToLower(name), Syntax: syntax, Summary: summary, Arity: arity, Flags: flags, run: run}
	if lastKey != 0 {
		c.FirstKey, c.LastKey, c.KeyStep = 1, lastKey, 1
	}
	return c
}

func (c *Command) tipped(tips ...string) *Command {
	c.Tips = tips
	return c
}

func (c *Command) differing(how string) *Command {
	c.Differs = how
	return c
}

func (c *Command) inPairs() *Command {
	c.KeyStep = 2
	return c
}

func grouped(group string, commands ...*Command) []*Command {
	for _, c := range commands {
		c.Group = group
		grouped(group, c.Subcommands...)
	}
	return commands
}

const (
	tipByKey     = "request_policy:multi_shard"
	tipAllShards = "request_policy:all_shards"
	tipSum       = "response_policy:agg_sum"
	tipAllOK     = "response_policy:all_succeeded"
	tipVaries    = "nondeterministic_output"
	tipUnordered = "nondeterministic_output_order"
)

var keyCommands = append(grouped("generic",
	keyed("DEL key [key ...]", -2, -1, Write, deleteKeys, "Deletes keys, in a time that does not depend on their size.").tipped(tipByKey, tipSum),
	keyed("UNLINK key [key ...]", -2, -1, Write|Fast, deleteKeys, "The same as DEL.").tipped(tipByKey, tipSum),
	keyed("EXISTS key [key ...]", -2, -1, ReadOnly|Fast, countExisting, "Counts how many of the keys exist.").tipped(tipByKey, tipSum),
	keyed("TYPE key", 2, 1, ReadOnly|Fast, typeOfKey, "Names a key's type."),
	keyed("RENAME key newkey", 3, 2, Write, renameKey(true), "Renames a key, replacing any key of the new name."),
	keyed("RENAMENX key newkey", 3, 2, Write|Fast, renameKey(false), "Renames a key if the new name is free."),
	keyed("COPY source destination [DB 0] [REPLACE]", -3, 2, Write|Grows, copyKey, "Copies a key with its TTL.").
		differing("Refuses a key that holds more than 64 MiB."),
	keyed("KEYS pattern", 2, 0, ReadOnly|WholeShard, listKeys, "Lists the keys that match a pattern.").tipped(tipAllShards, tipUnordered).
		differing(patternLimit),
	keyed("SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]", -2, 0, ReadOnly|WholeShard, scanKeys, "Lists keys a few at a time.").
		tipped(tipVaries, "request_policy:special", "response_policy:special").
		differing("A cursor is a position, valid on any node and after a restart. One call visits at most 10,000 keys, of one shard. "+patternLimit),

	keyed("EXPIRE key seconds "+expireSyntax, -3, 1, Write|Fast, expireKey(inSeconds), "Sets a key's TTL in seconds."),
	keyed("PEXPIRE key milliseconds "+expireSyntax, -3, 1, Write|Fast, expireKey(inMilliseconds), "Sets a key's TTL in milliseconds."),
	keyed("EXPIREAT key unix-seconds "+expireSyntax, -3, 1, Write|Fast, expireKey(atSeconds), "Sets a key's deadline in Unix seconds."),
	keyed("PEXPIREAT key unix-milliseconds "+expireSyntax, -3, 1, Write|Fast, expireKey(atMilliseconds), "Sets a key's deadline in Unix milliseconds."),
	keyed("TTL key", 2, 1, ReadOnly|Fast, reportDeadline(inSeconds), "Returns a key's TTL in seconds.").tipped(tipVaries),
	keyed("PTTL key", 2, 1, ReadOnly|Fast, reportDeadline(inMilliseconds), "Returns a key's TTL in milliseconds.").tipped(tipVaries),
	keyed("EXPIRETIME key", 2, 1, ReadOnly|Fast, reportDeadline(atSeconds), "Returns a key's deadline in Unix seconds."),
	keyed("PEXPIRETIME key", 2, 1, ReadOnly|Fast, reportDeadline(atMilliseconds), "Returns a key's deadline in Unix milliseconds."),
	keyed("PERSIST key", 2, 1, Write|Fast, persistKey, "Removes a key's TTL."),
), grouped("server",
	keyed("DBSIZE", 1, 0, ReadOnly|Fast|WholeShard, countKeys, "Counts the keys.").tipped(tipAllShards, tipSum),
	keyed("FLUSHALL [ASYNC | SYNC]", -1, 0, Write|WholeShard, flushKeys, "Deletes every key.").tipped(tipAllShards, tipAllOK).differing(flushDiffers),
	keyed("FLUSHDB [ASYNC | SYNC]", -1, 0, Write|WholeShard, flushKeys, "The same as FLUSHALL.").tipped(tipAllShards, tipAllOK).differing(flushDiffers),
	container("memory", "Reports on the space that keys take.",
		subcommand("USAGE key [SAMPLES count]", -3, ReadOnly, memoryUsage, "Estimates the bytes that a key takes.").
			differing("Gives the stored size before compression, wherever the key is. It needs no samples."),
	).differing("Has only USAGE and HELP."),
)...)

const (
	expireSyntax = "[NX | XX | GT | LT]"
	flushDiffers = "Each shard empties in one step of its own. Disk space returns in the background, with SYNC too."
	patternLimit = "A pattern that takes over 50 million steps to match is refused."
)

var stringCommands = grouped("string",
	keyed("GET key", 2, 1, ReadOnly|Fast, getString, "Returns a string."),
	keyed("SET key value [NX | XX] [GET] [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]",
		-3, 1, Write|Grows, setString, "Stores a string, replacing a key of any type.").
		differing("IFEQ, IFNE, IFDEQ and IFDNE are syntax errors."),
	keyed("SETNX key value", 3, 1, Write|Grows|Fast, setStringsIfAbsent, "Stores a string if the key is free."),
	keyed("SETEX key seconds value", 4, 1, Write|Grows, setExpiringString(inSeconds), "Stores a string with a TTL in seconds."),
	keyed("PSETEX key milliseconds value", 4, 1, Write|Grows, setExpiringString(inMilliseconds), "Stores a string with a TTL in milliseconds."),
	keyed("GETSET key value", 3, 1, Write|Grows|Fast, swapString, "Stores a string and returns the old one."),
	keyed("GETDEL key", 2, 1, Write|Fast, takeString, "Returns a string and deletes it."),
	keyed("GETEX key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST]",
		-2, 1, Write|Fast, getStringAndExpire, "Returns a string and changes its TTL."),
	keyed("MGET key [key ...]", -2, -1, ReadOnly|Fast, getStrings, "Returns several strings.").tipped(tipByKey),
	keyed("MSET key value [key value ...]", -3, -1, Write|Grows, setStrings, "Stores several strings in one step.").inPairs().tipped(tipByKey, tipAllOK),
	keyed("MSETNX key value [key value ...]", -3, -1, Write|Grows, setStringsIfAbsent, "Stores several strings if all their keys are free.").inPairs(),
	keyed("INCR key", 2, 1, Write|Grows|Fast, stepCounter(+1), "Adds 1 to an integer."),
	keyed("DECR key", 2, 1, Write|Grows|Fast, stepCounter(-1), "Subtracts 1 from an integer."),
	keyed("INCRBY key increment", 3, 1, Write|Grows|Fast, stepCounter(+1), "Adds to an integer."),
	keyed("DECRBY key decrement", 3, 1, Write|Grows|Fast, stepCounter(-1), "Subtracts from an integer."),
	keyed("INCRBYFLOAT key increment", 3, 1, Write|Grows|Fast, addFloatToString, "Adds to a number, with the 80-bit precision of Redis on x86."),
	keyed("APPEND key value", 3, 1, Write|Grows|Fast, appendToString, "Adds to the end of a string.").differing(stringLimit),
	keyed("STRLEN key", 2, 1, ReadOnly|Fast, stringLength, "Returns a string's length."),
	keyed("GETRANGE key start end", 4, 1, ReadOnly, getStringRange, "Returns a part of a string."),
	keyed("SETRANGE key offset value", 4, 1, Write|Grows, setStringRange, "Overwrites a part of a string, padding with zero bytes.").differing(stringLimit),
)

const stringLimit = "A string ends at 64 MiB, not 512."

var hashCommands = grouped("hash",
	keyed("HSET key field value [field value ...]", -4, 1, Write|Grows|Fast, hset, "Sets fields and counts the new ones."),
	keyed("HMSET key field value [field value ...]", -4, 1, Write|Grows|Fast, hmset, "Sets fields."),
	keyed("HSETNX key field value", 4, 1, Write|Grows|Fast, hsetnx, "Sets a field if it is absent."),
	keyed("HGET key field", 3, 1, ReadOnly|Fast, hget, "Returns a field's value."),
	keyed("HMGET key field [field ...]", -3, 1, ReadOnly|Fast, hmget, "Returns several fields' values."),
	keyed("HGETALL key", 2, 1, ReadOnly, listHash(withNames|withValues), "Returns all fields and values.").tipped(tipUnordered),
	keyed("HKEYS key", 2, 1, ReadOnly, listHash(withNames), "Returns all fields.").tipped(tipUnordered),
	keyed("HVALS key", 2, 1, ReadOnly, listHash(withValues), "Returns all values.").tipped(tipUnordered),
	keyed("HDEL key field [field ...]", -3, 1, Write|Fast, hdel, "Deletes fields, and the key with its last one."),
	keyed("HEXISTS key field", 3, 1, ReadOnly|Fast, hexists, "Reports whether a field exists."),
	keyed("HLEN key", 2, 1, ReadOnly|Fast, hlen, "Counts the fields."),
	keyed("HSTRLEN key field", 3, 1, ReadOnly|Fast, hstrlen, "Returns the length of a field's value."),
	keyed("HINCRBY key field increment", 4, 1, Write|Grows|Fast, hincrby, "Adds to an integer field."),
	keyed("HINCRBYFLOAT key field increment", 4, 1, Write|Grows|Fast, hincrbyfloat, "Adds to a numeric field, as INCRBYFLOAT does."),
	keyed("HSCAN key cursor [MATCH pattern] [COUNT count] [NOVALUES]", -3, 1, ReadOnly, hscan, "Lists fields a few at a time.").tipped(tipVaries).
		differing("One call visits at most 10,000 fields. "+patternLimit),
)
