package stream

import "strconv"

// The fields that follow a dead letter's own.
const originalIDField, groupField, deliveriesField = "original_id", "group", "deliveries"

// Origin has the values of the fields that make an entry a dead letter.
type Origin struct{ OriginalID, Group, Deliveries []byte }

// AppendOrigin makes a dead letter of the names and values of an entry that group has given up.
func AppendOrigin(items [][]byte, group []byte, row Row) [][]byte {
	return append(items, []byte(originalIDField), row.ID.Append(nil), []byte(groupField), group,
		[]byte(deliveriesField), strconv.AppendInt(nil, row.Deliveries, 10))
}

// CutOrigin undoes AppendOrigin. added is nil unless items are a dead letter's.
func CutOrigin(items [][]byte) (own [][]byte, added *Origin) {
	n := len(items) - 6
	if n < 0 || string(items[n]) != originalIDField || string(items[n+2]) != groupField || string(items[n+4]) != deliveriesField {
		return items, nil
	}
	return items[:n], &Origin{items[n+1], items[n+3], items[n+5]}
}
