package diff

import (
	"slices"
	"strconv"
	"strings"
)

// futureMs is in the year 2255. Above it, * counts up from the stream's last ID, and nothing expires.
const futureMs = 9_000_000_000_000

var (
	future = strconv.Itoa(futureMs)

	// Any two of these are equal or at least half an hour apart, so no run is slow enough to change which is older.
	idleThresholds = []string{"0", "0", "0", "5400000", "86400000", "1000000000000000", maxInt64}
	idleTimes      = []string{"0", "3600000", "7200000", "90000000", "1000000000000000", maxInt64}
	deliveryTimes  = []string{"0", "1", "1000000000000", "1000000000001", future, maxInt64}
)

// clockGuards returns the commands to send before and after one whose effect would otherwise depend on the clock.
func clockGuards(args []string) (before, after [][]string) {
	if name(args) == "XADD" && len(args) > 2 && slices.Contains(args[2:], "*") {
		before = [][]string{{"XADD", args[1], future, "f", "v"}}
	}
	if len(relativeLifetimes(args)) > 0 {
		after = [][]string{{"PTTL", args[1]}, {"PEXPIREAT", args[1], future, "XX"}}
	}
	return before, after
}

// admits reports whether a command, however mangled, has one right reply that Braid is meant to give.
// It errs towards no: it takes any argument that looks like an option for one.
func (g *generator) admits(args []string) bool {
	return g.keepsToOwnKeys(args) && g.avoidsClock(args) && g.avoidsUnspecified(args) && avoidsDeliberateDifferences(args)
}

func (g *generator) keepsToOwnKeys(args []string) bool {
	ownPattern := func(pattern string) bool { return g.exclusive || strings.HasPrefix(pattern, g.prefix) }
	switch name(args) {
	case "KEYS":
		return len(args) != 2 || ownPattern(args[1])
	case "SCAN":
		return (g.exclusive || len(args) < 2 || len(args) > 2 && strings.EqualFold(args[2], "MATCH")) && all(following(args, "MATCH"), ownPattern)
	default:
		return all(keysOf(args), func(key string) bool { return slices.Contains(g.allKeys, key) })
	}
}

func keysOf(args []string) []string {
	var keys []string
	switch strings.ToUpper(args[0]) {
	case "DEL", "UNLINK", "EXISTS", "MGET":
		return args[1:]
	case "RENAME", "RENAMENX", "COPY":
		return args[1:min(3, len(args))]
	case "XGROUP", "XINFO":
		return at(args, 2)
	case "MSET", "MSETNX":
		for i := 1; i < len(args); i += 2 {
			keys = append(keys, args[i])
		}
	case "XREAD", "XREADGROUP":
		for i, arg := range args {
			if rest := args[i+1:]; strings.EqualFold(arg, "STREAMS") && len(rest)%2 == 0 {
				keys = append(keys, rest[:len(rest)/2]...)
			}
		}
	case "PING", "ECHO", "SELECT", "DBSIZE", "FLUSHALL", "FLUSHDB", "CONFIG", "CLIENT", "COMMAND", "FUNCTION", unknownCommand:
	default:
		return at(args, 1)
	}
	return keys
}

func (g *generator) avoidsClock(args []string) bool {
	switch name(args) {
	case "XADD", "XSETID": // an IDMP add to an exhausted stream leaves an empty producer, until a background sweep
		if g.exhausts {
			return !hasWord(args, "IDMP") && !hasWord(args, "IDMPAUTO")
		}
		return !slices.Contains(args, LargestID)
	case "XCLAIM":
		return onlyFrom(at(args, 4), idleThresholds) && onlyFrom(following(args, "IDLE"), idleTimes) && onlyFrom(following(args, "TIME"), deliveryTimes)
	case "XAUTOCLAIM":
		return onlyFrom(at(args, 4), idleThresholds)
	case "XPENDING":
		return onlyFrom(following(args, "IDLE"), idleThresholds)
	case "XREAD", "XREADGROUP":
		blocks := following(args, "BLOCK")
		return onlyFrom(following(args, "CLAIM"), idleThresholds) && (g.inTransaction || noneBetween(blocks, 0, 0) && noneBetween(blocks, 4, 1<<63-2))
	case "XIDMPRECORD": // a record expires by its entry's ID
		return all(at(args, 4), func(id string) bool {
			text, _, _ := strings.Cut(strings.TrimLeft(id, " +"), "-")
			ms, err := strconv.ParseUint(text, 10, 64)
			return err != nil || ms >= futureMs
		})
	case "EXPIREAT":
		return noneBetween(at(args, 2), 1e9, futureMs/1000-1)
	case "PEXPIREAT":
		return noneBetween(at(args, 2), 1e12, futureMs-1)
	default:
		return noneBetween(relativeLifetimes(args), 1, 1e7-1) &&
			noneBetween(following(args, "EXAT"), 1e9, futureMs/1000-1) && noneBetween(following(args, "PXAT"), 1e12, futureMs-1)
	}
}

func relativeLifetimes(args []string) []string {
	switch name(args) {
	case "EXPIRE", "PEXPIRE", "SETEX", "PSETEX":
		return at(args, 2)
	case "SET", "GETEX":
		return append(following(args, "EX"), following(args, "PX")...)
	default:
		return nil
	}
}

func (g *generator) avoidsUnspecified(args []string) bool {
	// Any other number would be a cursor that the server never gave out.
	startsOrFails := func(cursor string) bool {
		return slices.Contains([]string{"0", "abc", "1.5", "18446744073709551616"}, cursor)
	}
	switch name(args) {
	case "SCAN":
		return !g.inTransaction && all(at(args, 1), startsOrFails)
	case "HSCAN":
		return (!g.inTransaction || cursorIndex(args) == 0) && all(at(args, 2), startsOrFails) && !hasWord(following(args, "MATCH"), "NOVALUES")
	case "HSET", "HMSET", "HSETNX", "HINCRBY", "HINCRBYFLOAT":
		return all(at(args, 1), isWideHash) || all(args, func(arg string) bool { return len(arg) <= 64 })
	case "RENAME", "RENAMENX", "COPY":
		return len(args) < 3 || !isWideHash(args[1]) || isWideHash(args[2])
	case "XAUTOCLAIM": // Redis allocates for the whole COUNT, so its answer depends on the machine's memory
		return noneBetween(following(args, "COUNT"), 1e6, 1<<60)
	case "KEYS", "DBSIZE", "FLUSHALL", "FLUSHDB", "CONFIG SET":
		return !g.inTransaction || !g.Sharded
	default:
		return true
	}
}

func avoidsDeliberateDifferences(args []string) bool {
	switch name(args) {
	case "XREADGROUP": // Redis takes the largest ID for >
		return !slices.Contains(args, LargestID)
	case "SETRANGE": // Braid's values end at 64 MiB
		return noneBetween(at(args, 2), 1e6, 512<<20)
	case "COMMAND": // lists Braid's commands
		return false
	case "XGROUP HELP", "XINFO HELP": // in Braid's own words
		return len(args) > 2
	default:
		return true
	}
}

// at returns one argument, or none if the command is too short.
func at(args []string, i int) []string { return args[min(i, len(args)):min(i+1, len(args))] }

func following(args []string, keyword string) []string {
	var values []string
	for i := 2; i < len(args); i++ {
		if strings.EqualFold(args[i-1], keyword) {
			values = append(values, args[i])
		}
	}
	return values
}

func all(values []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !holds(value) })
}

func noneBetween(values []string, low, high int64) bool {
	return all(values, func(value string) bool {
		n, err := strconv.ParseInt(value, 10, 64)
		return err != nil || n < low || n > high || value != strconv.FormatInt(n, 10)
	})
}

// onlyFrom reports whether every positive integer among the values is an allowed one.
func onlyFrom(values, allowed []string) bool {
	return all(values, func(value string) bool {
		return slices.Contains(allowed, value) || noneBetween([]string{value}, 1, 1<<63-1)
	})
}
