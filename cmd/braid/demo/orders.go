package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"braid/internal/wake"
)

const (
	ordersPerSecond = 8
	// firstOrders come at once, so that no page is empty.
	firstOrders = 100
	// Vouchers are declined until an order is this old. That outlasts billing's three attempts, and
	// lets a dead letter succeed when it is replayed.
	voucherOutage = 15 * time.Second
	// Analytics is too slow for the first three quarters of each cycle.
	analyticsCycle = 4 * time.Minute
)

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
}

var catalogue = []item{
	{SKU: "MUG-01", Cents: 1200}, {SKU: "LAMP-07", Cents: 4900}, {SKU: "DESK-02", Cents: 32_900},
	{SKU: "PEN-12", Cents: 350}, {SKU: "BOOK-31", Cents: 2450}, {SKU: "CABLE-05", Cents: 900},
}

type order struct {
	ID       string    `json:"id"`
	Customer string    `json:"customer"`
	Items    []item    `json:"items"`
	Cents    int       `json:"total_cents"`
	Method   string    `json:"method"`
	PlacedAt time.Time `json:"placed_at"`
}

func stockOf(sku string) string { return "demo:stock:" + sku }

func streams() []string {
	keys := []string{Orders, DeadLetters, payments, Shipments}
	for _, product := range catalogue {
		keys = append(keys, stockOf(product.SKU))
	}
	return keys
}

func newOrder(method string) order {
	o := order{
		ID: fmt.Sprintf("ord-%08x", rand.Uint32()), Customer: fmt.Sprintf("cus-%04d", rand.N(2000)),
		Method: method, PlacedAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	for _, i := range rand.Perm(len(catalogue))[:1+rand.N(2)] {
		line := catalogue[i]
		line.Quantity = 1 + rand.N(3)
		o.Items, o.Cents = append(o.Items, line), o.Cents+line.Quantity*line.Cents
	}
	return o
}

func (o order) fields(event string) []any {
	text, _ := json.Marshal(o) // an order has nothing that JSON cannot hold
	return []any{"event", event, "order", text}
}

// orderIn reports false for an entry that the user has added by hand.
func orderIn(entry redis.XMessage) (o order, ok bool) {
	text, _ := entry.Values["order"].(string)
	return o, json.Unmarshal([]byte(text), &o) == nil
}

// shop returns a step that places one order, at a rate that rises and falls.
func (w workflow) shop() func(context.Context) error {
	placed := 0
	return func(ctx context.Context) error {
		method := []string{"card", "card", "transfer"}[rand.N(3)]
		if placed++; placed%40 == 0 {
			method = "voucher"
		}
		if placed > firstOrders {
			rate := ordersPerSecond * (1 + math.Sin(time.Since(w.started).Seconds()/10)/2)
			wake.Sleep(ctx, time.Duration(float64(time.Second)*2*rand.Float64()/rate))
		}
		return w.db.XAdd(ctx, &redis.XAddArgs{Stream: Orders, Values: newOrder(method).fields("placed")}).Err()
	}
}

// charge also fails now and then for no reason, which a redelivery cures.
func (w workflow) charge(ctx context.Context, entry redis.XMessage) error {
	o, ok := orderIn(entry)
	if !ok || o.Method == "voucher" && time.Since(o.PlacedAt) < voucherOutage || rand.N(15) == 0 {
		return errDeclined
	}
	return w.db.XAdd(ctx, &redis.XAddArgs{Stream: payments, Values: o.fields("paid")}).Err()
}

func (w workflow) analyse(ctx context.Context, _ redis.XMessage) error {
	rate := ordersPerSecond * 4
	if time.Since(w.started)%analyticsCycle < analyticsCycle*3/4 {
		rate = ordersPerSecond / 2
	}
	wake.Sleep(ctx, time.Second/time.Duration(rate))
	return nil
}

func (w workflow) pack(ctx context.Context, entry redis.XMessage) error {
	o, ok := orderIn(entry)
	if !ok {
		return nil
	}
	for _, line := range o.Items {
		if err := w.reserve(ctx, o.ID, line); err != nil {
			return err
		}
	}
	delay := 5*time.Second + rand.N(time.Minute)
	return w.db.Do(ctx, append([]any{"XSCHEDULE", "ADD", Shipments, "AFTER", delay.Milliseconds()}, o.fields("shipped")...)...).Err()
}

func (workflow) track(context.Context, redis.XMessage) error { return nil }
