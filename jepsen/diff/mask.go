package diff

import (
	"slices"
	"strings"

	"braid/jepsen/rig"
)

const (
	// clockMark starts the text of an integer that was read off a clock.
	clockMark = "~"
	// hidden replaces a value that describes the server's insides.
	hidden = "?"
)

// mask rewrites the parts of a reply on which two correct servers can differ. Names and types stay.
func mask(args []string, reply *rig.Reply) {
	switch name(args) {
	case "XINFO STREAM":
		maskStreamInfo(reply)
	case "XINFO CONSUMERS":
		for i := range reply.Items {
			markDuration(field(&reply.Items[i], "idle"))
			markDuration(field(&reply.Items[i], "inactive"))
		}
	case "XPENDING":
		if len(args) > 3 {
			markIdleTimes(reply)
		}
	case "XREADGROUP":
		for _, entries := range entryLists(reply) {
			markIdleTimes(entries)
		}
	case "TTL", "PTTL":
		markDuration(reply)

	// Redis leaves these orders unspecified, and lets a scan repeat itself, so they are compared as sets.
	case "KEYS":
		sortRecords(reply, 1)
	case "CONFIG GET":
		sortRecords(reply, 2)
	case "SCAN":
		sortScan(reply, 1)
	case "HKEYS", "HVALS", "HGETALL", "HSCAN":
		if len(args) > 1 && isWideHash(args[1]) {
			sortHash(args, reply)
		}

	case "HELLO": // the number of the connection, and the modules that this Redis was built with
		field(reply, "id").Text = hidden
		field(reply, "modules").Items = nil
	}
}

// isWideHash reports whether a key may hold a hash that is too large for Redis to keep in insertion order.
func isWideHash(key string) bool { return strings.Contains(key, "wide") }

func maskStreamInfo(info *rig.Reply) {
	field(info, "radix-tree-keys").Text = hidden
	field(info, "radix-tree-nodes").Text = hidden
	groups := field(info, "groups").Items
	for i := range groups {
		markDeliveryTimes(field(&groups[i], "pending"))
		consumers := field(&groups[i], "consumers").Items
		for j := range consumers {
			markInstant(field(&consumers[j], "seen-time"))
			markInstant(field(&consumers[j], "active-time"))
			markDeliveryTimes(field(&consumers[j], "pending"))
		}
	}
}

func markDeliveryTimes(rows *rig.Reply) {
	for _, row := range rows.Items {
		markInstant(item(&row, len(row.Items)-2))
	}
}

func markIdleTimes(rows *rig.Reply) {
	for _, row := range rows.Items {
		if len(row.Items) == 4 {
			markDuration(&row.Items[2])
		}
	}
}

// markDuration leaves negative values alone: they mean never, released, no deadline or no key.
func markDuration(value *rig.Reply) {
	if value.Kind == rig.Integer && value.Int() >= 0 {
		value.Text = clockMark + value.Text
	}
}

// markInstant also leaves 0 alone, which is the delivery time of a released row.
func markInstant(value *rig.Reply) {
	if value.Int() != 0 {
		markDuration(value)
	}
}

// entryLists returns each stream's entries from a reply to XREAD or XREADGROUP.
func entryLists(reply *rig.Reply) []*rig.Reply {
	var lists []*rig.Reply
	for i := range reply.Items {
		if reply.Kind != rig.Map {
			lists = append(lists, item(&reply.Items[i], 1))
		} else if i%2 == 1 {
			lists = append(lists, &reply.Items[i])
		}
	}
	return lists
}

func sortHash(args []string, reply *rig.Reply) {
	switch command := name(args); {
	case command == "HGETALL":
		sortRecords(reply, 2)
	case command != "HSCAN":
		sortRecords(reply, 1)
	case hasWord(args[2:], "NOVALUES"):
		sortScan(reply, 1)
	default:
		sortScan(reply, 2)
	}
}

func sortScan(reply *rig.Reply, width int) {
	found := item(reply, 1)
	sameRecord := func(a, b []rig.Reply) bool { return compareRecords(a, b) == 0 }
	found.Items = slices.Concat(slices.CompactFunc(sortedRecords(found, width), sameRecord)...)
}

func sortRecords(list *rig.Reply, width int) {
	list.Items = slices.Concat(sortedRecords(list, width)...)
}

func sortedRecords(list *rig.Reply, width int) [][]rig.Reply {
	return slices.SortedFunc(slices.Chunk(list.Items, width), compareRecords)
}

func compareRecords(a, b []rig.Reply) int {
	return slices.CompareFunc(a, b, func(x, y rig.Reply) int { return strings.Compare(x.Text, y.Text) })
}

func hasWord(args []string, word string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, word) })
}

// item and field point into a reply. If it has another shape they point at a blank, and the comparison shows it.
func item(reply *rig.Reply, i int) *rig.Reply {
	if i < 0 || i >= len(reply.Items) {
		return &rig.Reply{}
	}
	return &reply.Items[i]
}

func field(record *rig.Reply, name string) *rig.Reply {
	for i := 0; i < len(record.Items); i += 2 {
		if record.Items[i].Text == name {
			return item(record, i+1)
		}
	}
	return &rig.Reply{}
}
