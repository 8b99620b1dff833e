//go:build heavy

// Goloop runs the loop of package clients with a Go library.
// Arguments: go-redis|rueidis plain|cluster KEY HOST:PORT...
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
)

const group = "workers"

var ctx = context.Background()

// A client does the loop's steps on one stream. Its read and claim return IDs.
type client interface {
	stopped() (bool, error)
	add(value string) (id string, err error)
	read() ([]string, error)
	claim() ([]string, error)
	ack(ids []string) error
}

func main() {
	db, err := connect(os.Args[1], os.Args[2] == "cluster", os.Args[3], os.Args[4:])
	if err != nil {
		log.Fatal(err)
	}
	for sent := 0; ; sent += 2 {
		last, err := round(db, strconv.Itoa(sent), strconv.Itoa(sent+1))
		if err != nil {
			fmt.Println("error", err)
			time.Sleep(50 * time.Millisecond)
		} else if last {
			return
		}
	}
}

func connect(library string, cluster bool, key string, addrs []string) (client, error) {
	if library == "rueidis" {
		return connectRueidis(cluster, key, addrs)
	}
	return connectGoRedis(cluster, key, addrs), nil
}

func round(db client, values ...string) (last bool, err error) {
	if last, err = db.stopped(); err != nil {
		return false, err
	}
	for _, value := range values {
		id, err := db.add(value)
		if err != nil {
			return false, err
		}
		fmt.Println("added", id, value)
	}
	ids, err := db.read()
	if err != nil {
		return false, err
	}
	report("read", ids)
	if err := ack(db, ids[min(1, len(ids)):]); err != nil {
		return false, err
	}
	if ids, err = db.claim(); err != nil {
		return false, err
	}
	report("claimed", ids)
	return last, ack(db, ids)
}

func ack(db client, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	err := db.ack(ids)
	if err == nil {
		report("acked", ids)
	}
	return err
}

func report(verb string, ids []string) {
	for _, id := range ids {
		fmt.Println(verb, id)
	}
}
