package engine

import (
	"strconv"

	"braid/slots"
)

// The names and arguments of internal commands are part of the log's format.
var (
	ownCommand          = &Command{Name: "braid.own", Arity: 3, Flags: Internal | Write, run: own}
	tickCommand         = &Command{Name: "braid.tick", Arity: -1, Flags: Internal | Write, run: tick}
	setSettingCommand   = &Command{Name: "braid.set", Arity: 3, Flags: Internal | Write | WholeShard, run: setSetting}
	getSettingsCommand  = &Command{Name: "braid.settings", Arity: 1, Flags: Internal | ReadOnly | WholeShard, run: getSettings}
	keyspaceInfoCommand = &Command{Name: "braid.keyspace", Arity: 1, Flags: Internal | ReadOnly | WholeShard, run: keyspaceInfo}
	watchCommand        = &Command{Name: "braid.watch", Arity: 2, Flags: Internal | ReadOnly, FirstKey: 1, LastKey: 1, KeyStep: 1, run: watchToken}

	exportCommand  = &Command{Name: "braid.export", Arity: -1, Flags: Internal | ReadOnly, FirstKey: 1, LastKey: -1, KeyStep: 1, run: exportKeys}
	loadCommand    = &Command{Name: "braid.load", Arity: 3, Flags: Internal | Write | Grows | Undivided, run: loadPiece, findKeys: loadedKey}
	restoreCommand = &Command{Name: "braid.restore", Arity: 3, Flags: Internal | Write | WholeShard, run: restoreStep}

	// A transaction takes the name that has its members' flags.
	readingTransaction = &Command{Name: "braid.exec-ro", Arity: -2, Flags: Internal | ReadOnly, run: exec, findKeys: transactionKeys}
	writingTransaction = &Command{Name: "braid.exec", Arity: -2, Flags: Internal | Write, run: exec, findKeys: transactionKeys}
	growingTransaction = &Command{Name: "braid.exec-add", Arity: -2, Flags: Internal | Write | Grows, run: exec, findKeys: transactionKeys}

	internalCommands = []*Command{
		ownCommand, tickCommand, setSettingCommand, getSettingsCommand, keyspaceInfoCommand, watchCommand,
		exportCommand, loadCommand, restoreCommand, inspectCommand, replayCommand,
		readingTransaction, writingTransaction, growingTransaction,
	}
)

func (c *Command) with(args ...[]byte) [][]byte { return append([][]byte{[]byte(c.Name)}, args...) }

func numberArg(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// Own is the first write of each term. It gives a new shard its range, and has the
// copy that a split has made give up the slots below it. Otherwise it does nothing.
func Own(r slots.Range) [][]byte {
	return ownCommand.with(numberArg(int(r.First)), numberArg(int(r.Last)))
}

// Tick is a write that does a bounded amount of the timer work that is due.
func Tick() [][]byte { return tickCommand.with() }

// TickOnFullDisk is Tick without the work that takes more space: dead letters wait.
func TickOnFullDisk() [][]byte { return tickCommand.with([]byte("full")) }

// diskIsFull is for the work of a Tick.
func (c *call) diskIsFull() bool { return len(c.args) > 1 }

// SetSetting is CONFIG SET for one replicated setting.
func SetSetting(name, value []byte) (*Command, [][]byte) {
	return setSettingCommand, setSettingCommand.with(name, value)
}

// GetSettings replies with a flat array of the replicated settings' names and values.
func GetSettings() (*Command, [][]byte) { return getSettingsCommand, getSettingsCommand.with() }

// KeyspaceInfo replies with the number of keys, and of keys with a TTL.
func KeyspaceInfo() (*Command, [][]byte) { return keyspaceInfoCommand, keyspaceInfoCommand.with() }

// WatchToken replies with the Token for a Watch of key.
func WatchToken(key []byte) (*Command, [][]byte) { return watchCommand, watchCommand.with(key) }

func own(c *call) error {
	first, firstOK := parseInt(c.args[1])
	last, lastOK := parseInt(c.args[2])
	if !firstOK || !lastOK || first < 0 || first > last || last >= slots.Count {
		return errSyntax
	}
	if c.epoch == 0 {
		c.owned, c.epoch = slots.Range{First: slots.Slot(first), Last: slots.Slot(last)}, 1
	}
	c.keepFrom(slots.Slot(first))
	c.w.OK()
	return nil
}

func keyspaceInfo(c *call) error {
	keys, withDeadline := c.countKeys()
	c.w.Array(2)
	c.w.Int(keys)
	c.w.Int(withDeadline)
	return nil
}
