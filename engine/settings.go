package engine

import (
	"math"
	"strconv"
)

// settings are the replicated options of CONFIG SET.
type settings struct {
	streamNodeMaxEntries      int64
	streamNodeMaxBytes        int64
	streamIdmpDurationSeconds int64
	streamIdmpMaxSize         int64
}

var defaultSettings = settings{100, 4096, 100, 100}

type setting struct {
	name     string
	min, max int64
	isMemory bool // takes units, as in 4kb
	field    func(*settings) *int64
}

// settingTable's order is part of the stored format.
var settingTable = []setting{
	{"stream-node-max-entries", 0, math.MaxInt64, false, func(s *settings) *int64 { return &s.streamNodeMaxEntries }},
	{"stream-node-max-bytes", 0, math.MaxInt64, true, func(s *settings) *int64 { return &s.streamNodeMaxBytes }},
	{"stream-idmp-duration", 1, 86400, false, func(s *settings) *int64 { return &s.streamIdmpDurationSeconds }},
	{"stream-idmp-maxsize", 1, 10000, false, func(s *settings) *int64 { return &s.streamIdmpMaxSize }},
}

func findSetting(name []byte) *setting {
	for i := range settingTable {
		if is(name, settingTable[i].name) {
			return &settingTable[i]
		}
	}
	return nil
}

// IsSetting reports whether name is one of the replicated settings.
func IsSetting(name []byte) bool { return findSetting(name) != nil }

// CheckSetting returns the error that SetSetting would reply with, if any.
func CheckSetting(name, value []byte) error {
	_, _, err := parseSetting(name, value)
	return err
}

func parseSetting(name, value []byte) (*setting, int64, error) {
	s := findSetting(name)
	if s == nil {
		return nil, 0, errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", quotable(name, len(name)))
	}
	parse, problem := parseInt, "couldn't be parsed into an integer"
	if s.isMemory {
		parse, problem = parseMemory, "must be a memory value"
	}
	if n, ok := parse(value); ok {
		if s.min <= n && n <= s.max {
			return s, n, nil
		}
		problem = "must be between " + strconv.FormatInt(s.min, 10) + " and " + strconv.FormatInt(s.max, 10) + " inclusive"
	}
	return nil, 0, errorf("ERR CONFIG SET failed (possibly related to argument '%s') - argument %s", s.name, problem)
}

// parseMemory reads a size with an optional unit. One that is too large comes out negative.
func parseMemory(arg []byte) (int64, bool) {
	var n float64 // to notice overflow
	var exact int64
	for ; len(arg) > 0 && '0' <= arg[0] && arg[0] <= '9'; arg = arg[1:] {
		n, exact = n*10+float64(arg[0]-'0'), exact*10+int64(arg[0]-'0')
	}
	for _, unit := range []struct {
		name  string
		bytes int64
	}{{"", 1}, {"b", 1}, {"k", 1e3}, {"kb", 1 << 10}, {"m", 1e6}, {"mb", 1 << 20}, {"g", 1e9}, {"gb", 1 << 30}} {
		if !is(arg, unit.name) {
			continue
		}
		if n*float64(unit.bytes) > 1e19 {
			return -1, true
		}
		return exact * unit.bytes, true
	}
	return 0, false
}

func setSetting(c *call) error {
	s, n, err := parseSetting(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	*s.field(&c.settings) = n
	c.w.OK()
	return nil
}

func getSettings(c *call) error {
	c.w.Array(2 * len(settingTable))
	for _, s := range settingTable {
		c.w.BulkString(s.name)
		c.w.BulkString(strconv.FormatInt(*s.field(&c.settings), 10))
	}
	return nil
}
