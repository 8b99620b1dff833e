package main

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/rig"
)

func TestOrders(t *testing.T) {
	cluster, err := rig.ForTest(t).StartCluster(rig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, db := t.Context(), redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs()[:1]})
	defer func() { _ = db.Close() }()
	var out strings.Builder
	if err := run(ctx, db, &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}

	for _, line := range []string{
		"worker-1 died holding [1-9]", "rescued [1-9]", "billing: lag 0, pending 0", "replayed the last 500 ", "trimmed the first 1000 ",
	} {
		if !regexp.MustCompile(line).MatchString(out.String()) {
			t.Errorf("no %q in:\n%s", line, &out)
		}
	}
	want := map[string]string{}
	for customer := range 10 {
		cents := 0
		for n := customer; n < orderCount; n += 10 {
			if n != poisonOrder {
				cents += 100 + n
			}
		}
		want[fmt.Sprint("customer-", customer)] = strconv.Itoa(cents)
	}
	if got, err := db.HGetAll(ctx, totals).Result(); !maps.Equal(got, want) {
		t.Errorf("totals: got %v, %v; want %v", got, err, want)
	}
	dead, err := db.XRange(ctx, deadLetters, "-", "+").Result()
	if len(dead) != 1 {
		t.Fatalf("dead letters: %v, %v", dead, err)
	}
	id := dead[0].Values["original_id"].(string)
	if poison, err := db.XRange(ctx, orders, id, id).Result(); len(poison) != 1 || poison[0].Values["cents"] != "a lot" {
		t.Errorf("the dead letter names %v, %v", poison, err)
	}
	if length, err := db.XLen(ctx, orders).Result(); length != orderCount/2 {
		t.Errorf("XLEN: %d, %v", length, err)
	}

	err = rig.Eventually(rig.Patience, func() error {
		keys, err := rig.Call(cluster.Nodes[0].ProxyAddr(), "KEYS", "*")
		if err == nil && len(keys.Items) != 3 {
			return fmt.Errorf("heartbeats and deduplication keys should expire, but there are %d keys", len(keys.Items))
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
