# Input for `promtool test rules`.
rule_files: [../../../deploy/monitoring/alerts.yml]
tests:
  - name: ordinary trouble raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="braid", instance="a"}', values: 1x120}
      - {series: 'braid_build_info{job="braid", instance="a"}', values: 1x120}
      - {series: 'braid_peer_reachable{job="braid", instance="a", peer="b"}', values: 1x50 0x2 1x66}
      - {series: 'braid_raft_has_leader{job="braid", instance="a", shard="1"}', values: 1x120}
      - {series: 'braid_raft_follower_healthy{job="braid", instance="a", shard="1", peer="b"}', values: 1x50 0x10 1x58}
      - {series: 'braid_replicas_damaged{job="braid", instance="a"}', values: 0x120}
      - {series: 'braid_raft_elections_won_total{job="braid", instance="a", shard="1"}', values: 1x80 4x39}
      - {series: 'braid_disk_full{job="braid", instance="a"}', values: 0x120}
      - {series: 'braid_disk_free_bytes{job="braid", instance="a"}', values: 100000-1x120}
      - {series: 'process_resident_memory_bytes{job="braid", instance="a"}', values: 500x120}
      - {series: 'braid_memory_budget_bytes{job="braid", instance="a"}', values: 500x120}
      - {series: 'braid_errors_total{job="braid", instance="a", kind="moved"}', values: 0+100x120}
      - {series: 'braid_errors_total{job="braid", instance="a", kind="clusterdown"}', values: 0x87 9x32}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="0.25"}', values: 0+1000x120}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="1"}', values: 0+1001x120}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="+Inf"}', values: 0+1001x120}
      - {series: 'braid_clients{job="braid", instance="a"}', values: 100x120}
      - {series: 'braid_clients_limit{job="braid", instance="a"}', values: 10000x120}
      - {series: 'braid_tls_expiry_timestamp_seconds{job="braid", instance="a"}', values: 5000000x120}
      - {series: 'braid_group_lag{job="braid", instance="a", stream="s", group="g"}', values: 900000-1000x120}
      - {series: 'braid_group_oldest_pending_seconds{job="braid", instance="a", stream="s", group="g"}', values: 30x120}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 110m
        exp_samples: []
  - name: every alert can fire
    interval: 1m
    input_series:
      - {series: 'up{job="braid", instance="a"}', values: 1x10 0x110}
      - {series: 'braid_build_info{job="braid", instance="a"}', values: 1x10 stale}
      - {series: 'braid_peer_reachable{job="braid", instance="a", peer="b"}', values: 0x120}
      - {series: 'braid_raft_has_leader{job="braid", instance="a", shard="1"}', values: 0x120}
      - {series: 'braid_raft_follower_healthy{job="braid", instance="a", shard="1", peer="b"}', values: 0x120}
      - {series: 'braid_replicas_damaged{job="braid", instance="a"}', values: 1x120}
      - {series: 'braid_raft_elections_won_total{job="braid", instance="a", shard="1"}', values: 0+1x120}
      - {series: 'braid_disk_full{job="braid", instance="a"}', values: 1x120}
      - {series: 'braid_disk_free_bytes{job="braid", instance="a"}', values: 100000-500x120}
      - {series: 'process_resident_memory_bytes{job="braid", instance="a"}', values: 600x120}
      - {series: 'braid_memory_budget_bytes{job="braid", instance="a"}', values: 500x120}
      - {series: 'braid_errors_total{job="braid", instance="a", kind="moved"}', values: 0x120}
      - {series: 'braid_errors_total{job="braid", instance="a", kind="clusterdown"}', values: 0+1x120}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="0.25"}', values: 0+900x120}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="1"}', values: 0+1000x120}
      - {series: 'braid_command_duration_seconds_bucket{job="braid", instance="a", kind="write", le="+Inf"}', values: 0+1000x120}
      - {series: 'braid_clients{job="braid", instance="a"}', values: 9500x120}
      - {series: 'braid_clients_limit{job="braid", instance="a"}', values: 10000x120}
      - {series: 'braid_tls_expiry_timestamp_seconds{job="braid", instance="a"}', values: 500000x120}
      - {series: 'braid_group_lag{job="braid", instance="a", stream="s", group="g"}', values: 0+1000x120}
      - {series: 'braid_group_oldest_pending_seconds{job="braid", instance="a", stream="s", group="g"}', values: 0+60x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="BraidNodeDown"}', value: 1}
          - {labels: '{alertname="BraidNodeUnreachable"}', value: 1}
          - {labels: '{alertname="BraidShardHasNoLeader"}', value: 1}
          - {labels: '{alertname="BraidReplicaBehind"}', value: 1}
          - {labels: '{alertname="BraidReplicaDamaged"}', value: 1}
          - {labels: '{alertname="BraidFrequentElections"}', value: 1}
          - {labels: '{alertname="BraidDiskFull"}', value: 1}
          - {labels: '{alertname="BraidDiskFilling"}', value: 1}
          - {labels: '{alertname="BraidOverMemoryBudget"}', value: 1}
          - {labels: '{alertname="BraidCommandsFailing"}', value: 1}
          - {labels: '{alertname="BraidSlowWrites"}', value: 1}
          - {labels: '{alertname="BraidNearClientLimit"}', value: 1}
          - {labels: '{alertname="BraidCertificateExpiring"}', value: 1}
          - {labels: '{alertname="BraidGroupFallingBehind"}', value: 1}
          - {labels: '{alertname="BraidEntriesStuck"}', value: 1}
