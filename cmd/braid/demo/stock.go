package demo

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const restockUnits = 200

// reserve takes units from a product's stock, which is an event store that the packers race to append to.
func (w workflow) reserve(ctx context.Context, orderID string, line item) error {
	key := stockOf(line.SKU)
	for {
		last, left, err := w.stock(ctx, key)
		if err != nil {
			return err
		}
		command := []any{"XAPPEND", key, last}
		if left < line.Quantity {
			left += restockUnits
			command = append(command, "ENTRY", 3, "event", "restocked", "units", restockUnits, "left", left)
		}
		command = append(command, "ENTRY", 4, "event", "reserved", "units", line.Quantity, "left", left-line.Quantity, "order_id", orderID)
		if err := w.db.Do(ctx, command...).Err(); !redis.HasErrorPrefix(err, "CONFLICT") {
			return err
		}
	}
}

// stock asks for the last generated ID, which outlives its entry when retention empties the stream.
func (w workflow) stock(ctx context.Context, key string) (last string, left int, err error) {
	info, err := w.db.XInfoStream(ctx, key).Result()
	if err != nil {
		return "", 0, err
	}
	left, _ = strconv.Atoi(fmt.Sprint(info.LastEntry.Values["left"])) // none, without an entry that says
	return info.LastGeneratedID, left, nil
}
