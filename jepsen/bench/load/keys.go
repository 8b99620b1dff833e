package load

import "braid/jepsen/rig"

// Lanes is the number of equal slot ranges that keys are spread over. With 1, 2, 3, 4 or 6 shards,
// all keys of a lane have one leader, so a connection that keeps to its lane is never redirected.
const Lanes = 12

// Keys names n keys, spread evenly, and returns those of each lane that has any.
func Keys(prefix string, n int) [][]string {
	lanes := make([][]string, min(n, Lanes))
	laneOf := func(slot int) int { return slot * Lanes / rig.Slots }
	for i, missing := 0, n; missing > 0; i++ {
		key := Name(prefix+":", i)
		slot := rig.Slot(key)
		lane := laneOf(slot)
		onEdge := laneOf(slot-1) != laneOf(slot+1) // where servers round differently
		if !onEdge && lane < len(lanes) && len(lanes[lane]) < (n+Lanes-1-lane)/Lanes {
			lanes[lane] = append(lanes[lane], key)
			missing--
		}
	}
	return lanes
}

// Share returns the keys for one of several connections: neighbouring lanes if there are more lanes
// than connections, and otherwise one lane.
func Share(lanes [][]string, connection, connections int) []string {
	if connections >= len(lanes) {
		return lanes[connection%len(lanes)]
	}
	var keys []string
	for _, lane := range lanes[connection*len(lanes)/connections : (connection+1)*len(lanes)/connections] {
		keys = append(keys, lane...)
	}
	return keys
}
