# Prometheus alerting rules for Braid. Clusters are told apart by `job`, and by `namespace` where there is one.
groups:
  - name: braid
    rules:
      - alert: BraidNodeDown
        expr: up == 0 and on (namespace, job, instance) last_over_time(braid_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} does not answer scrapes.'
          description: 'Read its log. A node that cannot write to its disk exits, and names the file.'
      - alert: BraidNodeUnreachable
        expr: min by (namespace, job, peer) (braid_peer_reachable) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Other nodes cannot reach {{ $labels.peer }}.'
          description: 'Its shards are one failure away from stopping. Check the node and its peer port.'
      - alert: BraidShardHasNoLeader
        expr: max by (namespace, job, shard) (braid_raft_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Shard {{ $labels.shard }} has no leader.'
          description: 'A majority of its replicas is down or cut off. `braid status` names them.'
      - alert: BraidReplicaBehind
        expr: min by (namespace, job, shard, peer) (braid_raft_follower_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The replica of shard {{ $labels.shard }} on {{ $labels.peer }} is not keeping up.'
          description: 'Check that node''s disk and network. A large shard may only be slow to copy.'
      - alert: BraidReplicaDamaged
        expr: braid_replicas_damaged > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has a damaged replica that is not being rebuilt.'
          description: 'Rebuilding needs a majority of the shard. The log names the damaged file.'
      - alert: BraidFrequentElections
        expr: sum by (namespace, job, shard) (increase(braid_raft_elections_won_total[15m])) > 6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Shard {{ $labels.shard }} keeps changing its leader.'
          description: 'Look for a stalling disk, packet loss, CPU throttling or a wrong clock.'
      - alert: BraidDiskFull
        expr: braid_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} is out of disk, so commands that add data are refused.'
          description: 'Trim or delete streams, or enlarge the disk. Reads, acknowledgements and deletes still work.'
      - alert: BraidDiskFilling
        expr: predict_linear(braid_disk_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'At this rate the disk of {{ $labels.instance }} is full within six hours.'
          description: 'Trim or delete streams, or enlarge the disk.'
      - alert: BraidOverMemoryBudget
        expr: process_resident_memory_bytes > 1.1 * braid_memory_budget_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} uses more memory than its budget.'
          description: 'Raise --memory and the container''s limit before the node is killed.'
      - alert: BraidCommandsFailing
        expr: sum by (namespace, job) (rate(braid_errors_total{kind=~"clusterdown|outcome_unknown"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Commands keep failing for want of a leader.'
          description: '`braid status` shows which shard.'
      - alert: BraidSlowWrites
        expr: histogram_quantile(0.99, sum by (namespace, job, instance, le) (rate(braid_command_duration_seconds_bucket{kind="write"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'One write in a hundred on {{ $labels.instance }} takes more than 250 ms.'
          description: 'Check SLOWLOG GET on that node, and the time that fsync takes on every node.'
      - alert: BraidNearClientLimit
        expr: braid_clients > 0.9 * braid_clients_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is close to turning clients away.'
          description: 'CLIENT LIST shows who holds the connections.'
      - alert: BraidCertificateExpiring
        expr: braid_tls_expiry_timestamp_seconds - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'The certificate of {{ $labels.instance }} expires within a week.'
          description: 'Replace its files. The node loads them without a restart, or logs why it cannot.'
      - alert: BraidGroupFallingBehind
        expr: max by (namespace, job, stream, group) (braid_group_lag) > 10000 > max by (namespace, job, stream, group) (braid_group_lag offset 15m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Group {{ $labels.group }} of {{ $labels.stream }} is {{ $value }} entries behind, and losing ground.'
          description: 'Its consumers are too few, or have stopped.'
      - alert: BraidEntriesStuck
        expr: max by (namespace, job, stream, group) (braid_group_oldest_pending_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Group {{ $labels.group }} of {{ $labels.stream }} has held an entry for over 15 minutes.'
          description: 'XPENDING shows which consumer has it. XAUTOCLAIM gives it to another.'
