package check

import (
	"fmt"
	"slices"
	"time"

	"braid/jepsen/rig"
)

// Replicas checks I8: each replica that the status lists gave a digest, and a shard's are all the same.
// It takes no verdict on trust.
func Replicas(status rig.Status, verification rig.Verification, at time.Duration) []Violation {
	var violations []Violation
	report := func(subject, problem string) {
		violations = append(violations, Violation{EqualReplicas, subject, at, problem, 1})
	}
	for _, shard := range status.Shards {
		var digests rig.ShardDigests
		if i := slices.IndexFunc(verification.Shards, func(d rig.ShardDigests) bool { return d.ID == shard.ID }); i >= 0 {
			digests = verification.Shards[i]
		}
		if problem := compare(shard, digests); problem != "" {
			report(fmt.Sprint("shard ", shard.ID), fmt.Sprintf("%s: %+v", problem, digests))
		}
	}
	if len(violations) == 0 && (len(status.Shards) == 0 || !verification.Equal) {
		report("cluster", fmt.Sprintf("the replicas are not reported equal: %+v", verification))
	}
	return violations
}

func compare(shard rig.ShardStatus, digests rig.ShardDigests) (problem string) {
	if len(shard.Replicas) == 0 {
		return "it has no replica"
	}
	for _, replica := range shard.Replicas {
		i := slices.IndexFunc(digests.Replicas, func(d rig.ReplicaDigest) bool { return d.Node == replica.Node })
		if i < 0 || digests.Replicas[i].Digest == "" {
			return replica.Node + " gave no digest"
		}
	}
	if Diverged(digests) {
		return "the digests differ"
	}
	return ""
}

// Diverged reports whether two of the digests that were given differ.
func Diverged(shard rig.ShardDigests) bool {
	digests := map[string]bool{}
	for _, replica := range shard.Replicas {
		digests[replica.Digest] = true
	}
	delete(digests, "")
	return len(digests) > 1
}
