package engine

import "slices"

// These commands are served by package resp. They are listed here so that one
// table drives arity checks, COMMAND and the command reference.
var connectionCommands = slices.Concat(
	inGroup("connection", sessionCommands),
	inGroup("transactions", transactionCommands),
	inGroup("server", serverCommands),
	inGroup("cluster", clusterCommands),
)

// inGroup fills in what all connection commands share.
func inGroup(group string, commands []*Command) []*Command {
	for _, c := range commands {
		c.Group = group
		c.Flags |= Connection
		inGroup(group, c.Subcommands)
	}
	return commands
}

const (
	anyTime   = Loading | Stale
	ownClient = NoScript | anyTime
	handshake = ownClient | Fast | NoAuth | AllowBusy
	queueing  = ownClient | Fast | AllowBusy
)

var (
	tipsEveryNode  = []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	tipsEveryShard = []string{"request_policy:all_shards", "response_policy:all_succeeded"}
	tipsLeastCount = []string{"request_policy:all_shards", "response_policy:agg_min"}
	tipsVaries     = []string{"nondeterministic_output"}
	tipsAnyOrder   = []string{"nondeterministic_output_order"}
)

func helpRow(container string) *Command {
	return &Command{Name: container + "|help", Arity: 2, Flags: anyTime, Summary: "Lists the subcommands."}
}

var sessionCommands = []*Command{
	{Name: "auth", Arity: -2, Flags: handshake, Syntax: "[username] password", Summary: "Proves that the client knows the password.",
		Differs: "The only user is `default`."},
	{Name: "echo", Arity: 2, Flags: anyTime | Fast, Syntax: "message", Summary: "Replies with its argument."},
	{Name: "hello", Arity: -1, Flags: handshake, Syntax: "[protover [AUTH username password] [SETNAME name]]",
		Summary: "Picks RESP2 or RESP3, and describes the server.",
		Differs: "Reports Redis 8.8.0 with no modules. `INFO` has `braid_version`. Inside `MULTI` it cannot change the protocol."},
	{Name: "ping", Arity: -1, Flags: Fast, Tips: tipsEveryShard, Syntax: "[message]", Summary: "Replies with PONG, or with the message."},
	{Name: "quit", Arity: -1, Flags: handshake, Summary: "Closes the connection once its replies are sent."},
	{Name: "reset", Arity: 1, Flags: handshake, Summary: "Makes the connection like a new one."},
	{Name: "select", Arity: 2, Flags: anyTime | Fast, Syntax: "index", Summary: "Picks the database.",
		Differs: "Only database 0 exists."},
	{Name: "client", Arity: -2, Summary: "Inspects and changes the connections of one node.", Subcommands: []*Command{
		{Name: "client|caching", Arity: 3, Flags: ownClient, Syntax: "YES|NO", Summary: "Says whether the next command's keys are tracked."},
		{Name: "client|getname", Arity: 2, Flags: ownClient, Summary: "Replies with the connection's name."},
		{Name: "client|getredir", Arity: 2, Flags: ownClient, Summary: "Replies 0 if tracking is on, and -1 if not."},
		helpRow("client"),
		{Name: "client|id", Arity: 2, Flags: ownClient, Summary: "Replies with the connection's number on this node."},
		{Name: "client|info", Arity: 2, Flags: ownClient, Tips: tipsVaries, Summary: "Describes this connection.",
			Differs: "Leaves out the fields that describe Redis's own buffers and event loop."},
		{Name: "client|kill", Arity: -3, Flags: Admin | ownClient, Summary: "Closes the connections that match.",
			Syntax: "ip:port|[ID id] [TYPE type] [USER username] [ADDR ip:port] [LADDR ip:port] [SKIPME YES|NO] [MAXAGE seconds]"},
		{Name: "client|list", Arity: -2, Flags: Admin | ownClient, Tips: tipsVaries, Syntax: "[TYPE type|ID id [id ...]]",
			Summary: "Describes the connections to both client ports of this node.", Differs: "Has the fields of `CLIENT INFO`."},
		{Name: "client|no-evict", Arity: 3, Flags: Admin | ownClient, Syntax: "ON|OFF",
			Summary: "Gives the connection longer to catch up before it is closed for holding scarce memory.",
			Differs: "The connection is still closed after a minute without progress."},
		{Name: "client|no-touch", Arity: 3, Flags: ownClient, Syntax: "ON|OFF", Summary: "Keeps the connection's commands out of keys' access times.",
			Differs: "No command records an access time, so only the connection's flag changes."},
		{Name: "client|setinfo", Arity: 4, Flags: ownClient, Tips: tipsEveryNode, Syntax: "LIB-NAME name|LIB-VER version", Summary: "Names the client's library."},
		{Name: "client|setname", Arity: 3, Flags: ownClient, Tips: tipsEveryNode, Syntax: "name", Summary: "Names the connection.",
			Differs: "A name, like a value of `CLIENT SETINFO`, is limited to 1024 bytes."},
		{Name: "client|tracking", Arity: -3, Flags: ownClient, Syntax: "ON|OFF [OPTIN] [OPTOUT] [NOLOOP]", Summary: "Turns invalidation messages on or off.",
			Differs: "Every tracked read is followed at once by the invalidation of its keys, so a client-side cache is never stale and saves nothing. `BCAST`, `PREFIX` and `REDIRECT` are refused."},
		{Name: "client|trackinginfo", Arity: 2, Flags: ownClient, Summary: "Replies with the connection's tracking options."},
		{Name: "client|unblock", Arity: -3, Flags: Admin | ownClient, Syntax: "id [TIMEOUT|ERROR]", Summary: "Ends another connection's blocked command."},
	}},
}

var transactionCommands = []*Command{
	{Name: "discard", Arity: 1, Flags: queueing, Summary: "Drops the queued commands and the watches."},
	{Name: "exec", Arity: 1, Flags: ownClient, Summary: "Runs the queued commands as one step of one shard's log.",
		Differs: "Queued commands of the connection, server and cluster groups, except `CONFIG SET`, run just after that step. A command that covers more than one shard, such as `FLUSHALL`, is refused with `CROSSSLOT`."},
	{Name: "multi", Arity: 1, Flags: queueing, Summary: "Starts to queue commands."},
	{Name: "unwatch", Arity: 1, Flags: queueing, Summary: "Drops the watches."},
	{Name: "watch", Arity: -2, Flags: queueing, FirstKey: 1, LastKey: -1, KeyStep: 1, Syntax: "key [key ...]",
		Summary: "Makes the next EXEC do nothing if one of the keys changes first.",
		Differs: "Watched keys count as keys of the transaction, so they must be in its slot. Watching an absent key can, rarely, fail an `EXEC` although only other keys were created."},
}

var serverCommands = []*Command{
	{Name: "braid", Arity: -2, Summary: "Administers the cluster.", Subcommands: []*Command{
		{Name: "braid|export", Arity: -2, Flags: Admin | NoScript, Syntax: "[key ...]", Summary: "Freezes some keys, or every shard, for this connection to fetch.", Differs: "Not in Redis. It serves `braid backup`."},
		{Name: "braid|fetch", Arity: 2, Flags: Admin | NoScript, Tips: tipsVaries, Summary: "Replies with the next pieces of the connection's export, or nil at its end.", Differs: "Not in Redis. It serves `braid backup`."},
		helpRow("braid"),
		{Name: "braid|load", Arity: 4, Flags: Admin | NoScript, Syntax: "session pieces", Summary: "Creates keys from exported pieces, and lists those that exist already.", Differs: "Not in Redis. It serves `braid restore` and `braid import`."},
		{Name: "braid|restore", Arity: 4, Flags: Admin | NoScript, Syntax: "STATE|BEGIN|COMMIT|ABORT session", Summary: "Closes an empty cluster to clients while it is loaded, or opens it again.", Differs: "Not in Redis. It serves `braid restore`."},
		{Name: "braid|remove", Arity: -3, Flags: Admin | NoScript, Tips: tipsVaries, Syntax: "name [name ...]", Summary: "Begins to remove nodes, and reports the progress in JSON.", Differs: "Not in Redis."},
		{Name: "braid|snapshot", Arity: 2, Flags: Admin | NoScript, Summary: "Snapshots this node's replicas, so that their logs can be cut.", Differs: "Not in Redis."},
		{Name: "braid|status", Arity: 2, Flags: Admin | ownClient, Tips: tipsVaries, Summary: "Describes nodes, shards and replicas, in JSON.", Differs: "Not in Redis."},
		{Name: "braid|verify", Arity: 2, Flags: Admin | NoScript, Tips: tipsVaries, Summary: "Compares the digests of every shard's replicas, and reports in JSON.", Differs: "Not in Redis."},
	}},
	{Name: "command", Arity: -1, Flags: anyTime, Tips: tipsAnyOrder, Summary: "Describes every command.", Subcommands: []*Command{
		{Name: "command|count", Arity: 2, Flags: anyTime, Summary: "Counts the commands."},
		{Name: "command|docs", Arity: -2, Flags: anyTime, Tips: tipsAnyOrder, Syntax: "[name ...]", Summary: "Replies with commands' summaries and arguments.",
			Differs: "The texts are those of this page, with no history or complexity."},
		{Name: "command|getkeys", Arity: -3, Flags: anyTime, Syntax: "command [arg ...]", Summary: "Picks the keys out of a command."},
		helpRow("command"),
		{Name: "command|info", Arity: -2, Flags: anyTime, Tips: tipsAnyOrder, Syntax: "[name ...]", Summary: "Replies with commands' arity, flags and key positions.",
			Differs: "A command has one key specification at most, flagged only `RO` or `RW`."},
		{Name: "command|list", Arity: -2, Flags: anyTime, Tips: tipsAnyOrder, Syntax: "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]", Summary: "Lists the commands' names."},
	}},
	{Name: "config", Arity: -2, Summary: "Reads and changes settings.", Subcommands: []*Command{
		{Name: "config|get", Arity: -3, Flags: Admin | ownClient, Syntax: "pattern [pattern ...]", Summary: "Replies with the settings whose names match.",
			Differs: "Knows the settings of `CONFIG SET`, and a few fixed ones that tools ask for, such as `appendfsync` and `maxclients`."},
		helpRow("config"),
		{Name: "config|set", Arity: -4, Flags: Admin | ownClient, Tips: tipsEveryNode, Syntax: "name value [name value ...]", Summary: "Changes settings of streams and of the slow log.",
			Differs: "Takes `stream-node-max-entries`, `stream-node-max-bytes`, `stream-idmp-duration` and `stream-idmp-maxsize`. They apply to the whole cluster, and survive restarts. It also takes `slowlog-log-slower-than` and `slowlog-max-len` (up to 4096), which apply to one node until it stops."},
	}},
	{Name: "function", Arity: -2, Summary: "Exists for test harnesses that clear a server.", Subcommands: []*Command{
		{Name: "function|flush", Arity: -2, Flags: Write | NoScript, Tips: tipsEveryShard, Syntax: "[ASYNC|SYNC]", Summary: "Leaves the server without functions.",
			Differs: "There are never any to delete."},
		helpRow("function"),
	}},
	{Name: "info", Arity: -1, Flags: anyTime, Syntax: "[section ...]", Summary: "Replies with figures about this node.",
		Tips:    []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"},
		Differs: "Has only the figures that mean something in Braid. The keyspace section covers what `DBSIZE` does, and is empty while a shard has no leader."},
	{Name: "slowlog", Arity: -2, Summary: "Shows the commands that this node was slow to answer.", Subcommands: []*Command{
		{Name: "slowlog|get", Arity: -2, Flags: Admin | anyTime, Syntax: "[count]", Summary: "Replies with the latest entries, newest first.",
			Tips:    []string{"request_policy:all_nodes", "nondeterministic_output"},
			Differs: "The time includes replication. Pipelined commands that are answered together make one entry, and a command that blocked makes none."},
		helpRow("slowlog"),
		{Name: "slowlog|len", Arity: 2, Flags: Admin | anyTime, Summary: "Counts the entries.",
			Tips: []string{"request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"}},
		{Name: "slowlog|reset", Arity: 2, Flags: Admin | anyTime, Tips: tipsEveryNode, Summary: "Deletes the entries."},
	}},
	{Name: "time", Arity: 1, Flags: anyTime | Fast, Tips: tipsVaries, Summary: "Replies with this node's clock."},
	{Name: "wait", Arity: 3, Flags: Blocks, Tips: tipsLeastCount, Syntax: "numreplicas timeout", Summary: "Waits until that many followers have the earlier writes.",
		Differs: "A majority has every acknowledged write already, so asking for no more than that returns at once, with that number. Asking for more waits for the followers of every shard."},
	{Name: "waitaof", Arity: 4, Flags: Blocks, Tips: tipsLeastCount, Syntax: "numlocal numreplicas timeout", Summary: "Like WAIT, and also counts the leader's disk.",
		Differs: "The local count is always 1."},
}

var clusterCommands = []*Command{
	{Name: "asking", Arity: 1, Flags: Fast, Summary: "Precedes a command that ASK redirected.", Differs: "A slot always has one owner, so `ASK` is never sent."},
	{Name: "readonly", Arity: 1, Flags: anyTime | Fast, Summary: "Permits reads from replicas.", Differs: "Only leaders are advertised, and only they answer reads."},
	{Name: "readwrite", Arity: 1, Flags: anyTime | Fast, Summary: "Undoes READONLY."},
	{Name: "cluster", Arity: -2, Summary: "Tells cluster clients where slots are served.", Subcommands: []*Command{
		helpRow("cluster"),
		{Name: "cluster|info", Arity: 2, Flags: anyTime, Tips: tipsVaries, Summary: "Counts slots and nodes.",
			Differs: "The state stays `ok` through an election, since commands wait for it. There are no figures about the cluster bus."},
		{Name: "cluster|keyslot", Arity: 3, Flags: anyTime, Syntax: "key", Summary: "Replies with a key's slot."},
		{Name: "cluster|myid", Arity: 2, Flags: anyTime, Summary: "Replies with this node's ID."},
		{Name: "cluster|nodes", Arity: 2, Flags: anyTime, Tips: tipsVaries, Summary: "Lists the nodes and the slots that each leads.",
			Differs: "Every node is a master with bus port 0, and is shown as connected. `BRAID STATUS` tells which are up."},
		{Name: "cluster|shards", Arity: 2, Flags: anyTime, Tips: tipsVaries, Summary: "Lists each node that leads slots, with those slots.", Differs: "Lists no replicas."},
		{Name: "cluster|slots", Arity: 2, Flags: anyTime, Tips: tipsVaries, Summary: "Lists each range of slots with its leader.", Differs: "Lists no replicas."},
	}},
}
