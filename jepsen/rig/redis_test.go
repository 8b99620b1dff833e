//go:build heavy

package rig

import (
	"strings"
	"testing"
)

func TestReplicatedRedis(t *testing.T) {
	servers, err := ForTest(t).StartReplicatedRedis(2, "--appendonly", "yes")
	if err != nil {
		t.Fatal(err)
	}
	if role, err := Call(servers[0].Addr, "ROLE"); err != nil || len(role.Items[2].Items) != 2 {
		t.Fatalf("ROLE: %v, %v", role, err)
	}
}

func TestRedisCluster(t *testing.T) {
	servers, err := ForTest(t).StartRedisCluster(3)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Call(servers[0].Addr, "GET", "foo"); err == nil || !strings.HasSuffix(err.Error(), " 12182 "+servers[2].Addr) {
		t.Fatalf("GET foo: %v", err)
	}
}
