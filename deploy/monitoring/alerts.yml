# Prometheus rules, for a scrape job named spark-dml-proxy. docs/alerts.md says what to do on each.
groups:
  - name: spark-dml-proxy
    rules:
      - alert: SparkDmlProxyDown
        expr: up{job="spark-dml-proxy"} == 0 or absent(up{job="spark-dml-proxy"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A proxy cannot be scraped, or the job has no target.

      - alert: SparkDmlProxyNotReady
        expr: spark_dml_proxy_ready == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach Spark or ZooKeeper, or still searches for stages."

      - alert: SparkDmlProxyTableFenced
        expr: spark_dml_proxy_fenced_tables > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value }} table(s) until an operator decides."

      - alert: SparkDmlProxyCommitUnfinished
        expr: spark_dml_proxy_unfinished_tables > 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has waited 15 minutes for the recovery of a commit."

      - alert: SparkDmlProxyStatementsFailing
        # A statement that was rejected or cancelled says nothing about the service.
        expr: |
          sum without (kind, route, outcome) (
            increase(spark_dml_proxy_statements_total{route="emulate", outcome=~"failed|unavailable|unfinished"}[15m])
          ) >= 5
          and
          sum without (kind, route, outcome) (
            increase(spark_dml_proxy_statements_total{route="emulate", outcome=~"failed|unavailable|unfinished"}[15m])
          ) > 0.25 * sum without (kind, route, outcome) (
            increase(spark_dml_proxy_statements_total{route="emulate"}[15m])
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Over a quarter of the emulated statements on {{ $labels.instance }} fail."

      - alert: SparkDmlProxyWriteConflict
        expr: sum without (kind, route, outcome) (increase(spark_dml_proxy_statements_total{outcome="conflict"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A table changed under a rewrite on {{ $labels.instance }}. A writer may bypass the proxy."

      - alert: SparkDmlProxyLockQueue
        # The mean number of waiters counts waits that have not ended, which the histogram does not.
        expr: avg_over_time(spark_dml_proxy_lock_waiters[15m]) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Statements queue for locks on {{ $labels.instance }}."

      - alert: SparkDmlProxyConnectionLimit
        expr: sum without (reason) (increase(spark_dml_proxy_connections_refused_total{reason="limit"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} turns clients away at limits.max_connections."

      - alert: SparkDmlProxyReloadFailed
        expr: sum without (outcome) (increase(spark_dml_proxy_config_reloads_total{outcome="error"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused new settings and kept the old ones."

      - alert: SparkDmlProxyExpiryFailed
        expr: increase(spark_dml_proxy_expiry_failures_total[1h]) > 2
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot delete kept files that have expired."
