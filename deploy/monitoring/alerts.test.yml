# promtool test rules alerts.test.yml. Samples are a minute apart. Instance a is ill, and the others are well.
rule_files: [alerts.yml]
tests:
  - name: a proxy is down for longer than a restart
    interval: 1m
    input_series:
      - series: up{instance="a", job="spark-dml-proxy"}
        values: 1 0x4 1
      - series: up{instance="b", job="spark-dml-proxy"}
        values: 1 1 1 1 0 1 1
    alert_rule_test:
      - {eval_time: 2m, alertname: SparkDmlProxyDown, exp_alerts: []}
      - eval_time: 4m
        alertname: SparkDmlProxyDown
        exp_alerts:
          - exp_labels: {severity: critical, job: spark-dml-proxy, instance: a}
            exp_annotations:
              summary: A proxy cannot be scraped, or the job has no target.
      - {eval_time: 6m, alertname: SparkDmlProxyDown, exp_alerts: []}

  - name: the job has no target
    interval: 1m
    input_series:
      - series: up{instance="b", job="other"}
        values: 1x5
    alert_rule_test:
      - {eval_time: 1m, alertname: SparkDmlProxyDown, exp_alerts: []}
      - eval_time: 3m
        alertname: SparkDmlProxyDown
        exp_alerts:
          - exp_labels: {severity: critical, job: spark-dml-proxy}
            exp_annotations:
              summary: A proxy cannot be scraped, or the job has no target.

  - name: a proxy is not ready for longer than a start
    interval: 1m
    input_series:
      - series: spark_dml_proxy_ready{instance="a"}
        values: 0x7 1
      - series: spark_dml_proxy_ready{instance="b"}
        values: 0x3 1x4
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkDmlProxyNotReady, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkDmlProxyNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a cannot reach Spark or ZooKeeper, or still searches for stages.
      - {eval_time: 8m, alertname: SparkDmlProxyNotReady, exp_alerts: []}

  - name: a table is fenced
    interval: 1m
    input_series:
      - series: spark_dml_proxy_fenced_tables{instance="a"}
        values: 0 2 2 0
      - series: spark_dml_proxy_fenced_tables{instance="b"}
        values: 0x3
    alert_rule_test:
      - {eval_time: 0m, alertname: SparkDmlProxyTableFenced, exp_alerts: []}
      - eval_time: 2m
        alertname: SparkDmlProxyTableFenced
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a refuses 2 table(s) until an operator decides.
      - {eval_time: 3m, alertname: SparkDmlProxyTableFenced, exp_alerts: []}

  - name: a recovery does not end
    interval: 1m
    input_series:
      - series: spark_dml_proxy_unfinished_tables{instance="a"}
        values: 1x17 0
      - series: spark_dml_proxy_unfinished_tables{instance="b"}
        values: 1x9 0x8
    alert_rule_test:
      - {eval_time: 14m, alertname: SparkDmlProxyCommitUnfinished, exp_alerts: []}
      - eval_time: 16m
        alertname: SparkDmlProxyCommitUnfinished
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a has waited 15 minutes for the recovery of a commit.
      - {eval_time: 18m, alertname: SparkDmlProxyCommitUnfinished, exp_alerts: []}

  - name: failures count when they are many and a large share
    interval: 1m
    input_series:
      - series: spark_dml_proxy_statements_total{instance="a", kind="delete", route="emulate", outcome="failed"}
        values: 0+1x30
      - series: spark_dml_proxy_statements_total{instance="a", kind="merge", route="emulate", outcome="ok"}
        values: 0+1x30
      - series: spark_dml_proxy_statements_total{instance="busy", kind="delete", route="emulate", outcome="failed"}
        values: 0+1x30
      - series: spark_dml_proxy_statements_total{instance="busy", kind="delete", route="emulate", outcome="ok"}
        values: 0+20x30
      - series: spark_dml_proxy_statements_total{instance="idle", kind="delete", route="emulate", outcome="failed"}
        values: 0x19 1x10
      - series: spark_dml_proxy_statements_total{instance="typos", kind="delete", route="emulate", outcome="rejected"}
        values: 0+9x30
    alert_rule_test:
      - {eval_time: 5m, alertname: SparkDmlProxyStatementsFailing, exp_alerts: []}
      - eval_time: 30m
        alertname: SparkDmlProxyStatementsFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Over a quarter of the emulated statements on a fail.

  - name: one conflict is enough
    interval: 1m
    input_series:
      - series: spark_dml_proxy_statements_total{instance="a", kind="delete", route="emulate", outcome="conflict"}
        values: 0x4 1x70
      - series: spark_dml_proxy_statements_total{instance="b", kind="delete", route="emulate", outcome="conflict"}
        values: 0x75
      - series: spark_dml_proxy_statements_total{instance="b", kind="delete", route="emulate", outcome="ok"}
        values: 0+1x75
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkDmlProxyWriteConflict, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkDmlProxyWriteConflict
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A table changed under a rewrite on a. A writer may bypass the proxy.
      - {eval_time: 70m, alertname: SparkDmlProxyWriteConflict, exp_alerts: []}

  - name: a queue lasts, unlike a burst
    interval: 1m
    input_series:
      - series: spark_dml_proxy_lock_waiters{instance="a"}
        values: 0x15 9x20
      - series: spark_dml_proxy_lock_waiters{instance="b"}
        values: 0x24 30 0x10
    alert_rule_test:
      - {eval_time: 20m, alertname: SparkDmlProxyLockQueue, exp_alerts: []}
      - eval_time: 35m
        alertname: SparkDmlProxyLockQueue
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Statements queue for locks on a.

  - name: only the limit counts as a refusal to act on
    interval: 1m
    input_series:
      - series: spark_dml_proxy_connections_refused_total{instance="a", reason="limit"}
        values: 0x4 3x15
      - series: spark_dml_proxy_connections_refused_total{instance="b", reason="login"}
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkDmlProxyConnectionLimit, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkDmlProxyConnectionLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a turns clients away at limits.max_connections.
      - {eval_time: 20m, alertname: SparkDmlProxyConnectionLimit, exp_alerts: []}

  - name: a reload fails
    interval: 1m
    input_series:
      - series: spark_dml_proxy_config_reloads_total{instance="a", outcome="error"}
        values: 0x4 1x70
      - series: spark_dml_proxy_config_reloads_total{instance="b", outcome="ok"}
        values: 0+1x75
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkDmlProxyReloadFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkDmlProxyReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a refused new settings and kept the old ones.
      - {eval_time: 70m, alertname: SparkDmlProxyReloadFailed, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'spark_dml_proxy_expiry_failures_total{instance="a"}', values: 0x4 1x9 2x9 3x100}
    alert_rule_test:
      - {eval_time: 10m, alertname: SparkDmlProxyExpiryFailed, exp_alerts: []}
      - eval_time: 30m
        alertname: SparkDmlProxyExpiryFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a cannot delete kept files that have expired.
      - {eval_time: 100m, alertname: SparkDmlProxyExpiryFailed, exp_alerts: []}
