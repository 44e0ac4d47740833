# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one unknown outcome
    interval: 1m
    input_series:
      - series: postern_unknown_outcomes_total{job="write", instance="a", gen_ai_tool_name="pay"}
        values: 0x9 1x30 0x20
      - series: postern_unknown_outcomes_total{job="write", instance="a", gen_ai_tool_name="ship"}
        values: 0x60
    alert_rule_test:
      - {alertname: PosternUnknownOutcome, eval_time: 9m} # none yet
      - alertname: PosternUnknownOutcome
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: write, gen_ai_tool_name: pay}
            exp_annotations:
              summary: A call of pay may or may not have taken effect.
              description: It may settle itself. Find it with `postern ops list`, and see why the backend gave no sure answer.
      - {alertname: PosternUnknownOutcome, eval_time: 25m} # it is old
      - {alertname: PosternUnknownOutcome, eval_time: 43m} # a restart resets the counter

  - name: an unknown outcome that two replicas see
    interval: 1m
    input_series:
      - series: postern_unknown_operations{job="write", instance="a"}
        values: 1 1 1 0x6 1x60 0x5
      - series: postern_unknown_operations{job="write", instance="b"}
        values: 1 1 1 0x6 1x60 0x5
    alert_rule_test:
      - {alertname: PosternUnknownOutcomeUnsettled, eval_time: 2m} # it may yet settle itself
      - {alertname: PosternUnknownOutcomeUnsettled, eval_time: 6m} # it did
      - alertname: PosternUnknownOutcomeUnsettled
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: write}
            exp_annotations:
              summary: "Writes whose outcome is still unknown: 1."
              description: Each keeps its locks. Run `postern ops list`, check the backend, then run `postern ops resolve`.
      - {alertname: PosternUnknownOutcomeUnsettled, eval_time: 72m} # an operator resolved it

  - name: a task that is partly done, which two replicas see
    interval: 1m
    input_series:
      - series: postern_partly_done_operations{job="write", instance="a"}
        values: 1 1 1 0x6 1x60 0x5
      - series: postern_partly_done_operations{job="write", instance="b"}
        values: 1 1 1 0x6 1x60 0x5
    alert_rule_test:
      - {alertname: PosternTaskPartlyDone, eval_time: 2m} # its caller may yet go on
      - {alertname: PosternTaskPartlyDone, eval_time: 6m} # it did
      - alertname: PosternTaskPartlyDone
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: write}
            exp_annotations:
              summary: "Tasks that have stopped partly done: 1."
              description: Each keeps its locks. Find it with `postern ops list`. `postern ops show` says why it stopped, and how to undo or close it.
      - {alertname: PosternTaskPartlyDone, eval_time: 72m} # an operator closed it

  - name: a contradiction
    interval: 1m
    input_series:
      - series: postern_contradicted_outcomes_total{job="write", gen_ai_tool_name="pay"}
        values: 0x9 1x10
    alert_rule_test:
      - {alertname: PosternOutcomeContradicted, eval_time: 9m} # none yet
      - alertname: PosternOutcomeContradicted
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: write, gen_ai_tool_name: pay}
            exp_annotations:
              summary: A late result overturned how a call of pay was settled.
              description: Find "contradicts" in the log, run `postern ops show` on that operation, and check what was done in between.

  - name: each store is down in turn, for one replica
    interval: 1m
    input_series:
      - series: postern_store_up{namespace="pay", job="write", instance="a", store="audit"}
        values: 1 0 1 1 1 0x4 1x10
      - series: postern_store_up{namespace="pay", job="write", instance="a", store="redis"}
        values: 1 0 1x9 0x8
      - series: postern_store_up{namespace="pay", job="write", instance="b", store="audit"}
        values: 1x20
      - series: postern_store_up{namespace="pay", job="write", instance="b", store="redis"}
        values: 1x20
    alert_rule_test:
      - {alertname: PosternAuditStoreDown, eval_time: 1m} # one bad scrape
      - {alertname: PosternRedisDown, eval_time: 1m} # one bad scrape
      - alertname: PosternAuditStoreDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: pay, job: write}
            exp_annotations:
              summary: A write server cannot use the audit store, and refuses every write.
              description: Its log has the cause. Restore the database or the way to it. If the chain lost a record, find out why before a restart.
      - {alertname: PosternRedisDown, eval_time: 7m} # it is the other store
      - alertname: PosternRedisDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: pay, job: write}
            exp_annotations:
              summary: A write server cannot use Redis, and refuses every new write.
              description: Its log has the cause. Restore Redis or the way to it. An empty one will do.
      - {alertname: PosternAuditStoreDown, eval_time: 15m} # it is back

  - name: heartbeats alone, and then none
    interval: 1m
    input_series:
      - series: postern_audit_head_timestamp_seconds{job="write"}
        values: 0+60x30 1800x15
    alert_rule_test:
      - {alertname: PosternChainStopped, eval_time: 30m} # the server is only idle
      - {alertname: PosternChainStopped, eval_time: 35m} # not for long enough
      - alertname: PosternChainStopped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: write}
            exp_annotations:
              summary: The audit store answers, but the chain has taken no record for over five minutes.
              description: Find "heartbeat" in the log. Look for a full disk, a read-only standby, a lost INSERT grant or a held lock.

  - name: a start on an empty chain
    interval: 1m
    input_series:
      - series: postern_audit_head_timestamp_seconds{job="well"}
        values: _x59 0 0 3660+60x10
      - series: postern_audit_head_timestamp_seconds{job="stuck"}
        values: _x59 0x12
    alert_rule_test:
      - {alertname: PosternChainStopped, eval_time: 60m} # the first heartbeat is a minute away
      - alertname: PosternChainStopped
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical, job: stuck}
            exp_annotations:
              summary: The audit store answers, but the chain has taken no record for over five minutes.
              description: Find "heartbeat" in the log. Look for a full disk, a read-only standby, a lost INSERT grant or a held lock.

  - name: a spike of refusals
    interval: 1m
    input_series:
      - series: postern_refusals_total{job="write", reason="forbidden"}
        values: 0+6x90 1140+600x20
      - series: postern_refusals_total{job="write", reason="rate_limited"}
        values: 0+300x110
      - series: postern_refusals_total{job="write", reason="busy"}
        values: 0x90 30+30x20
      - series: postern_refusals_total{job="write", reason="confirmation_required"}
        values: 0x90 600+600x20
    alert_rule_test:
      - {alertname: PosternRefusalSpike, eval_time: 89m} # rate_limited is high, but usual
      - {alertname: PosternRefusalSpike, eval_time: 93m} # not for long enough
      # busy is unusual but low, and confirmation_required is no fault.
      - alertname: PosternRefusalSpike
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, job: write, reason: forbidden}
            exp_annotations:
              summary: Far more calls than usual are refused as forbidden.
              description: Find the caller in the log or the audit trail. Look for a looping agent, a changed catalog or a fault at the issuer.

  - name: a spike of a reason that has no past
    interval: 1m
    input_series:
      - series: postern_refusals_total{job="write", reason="over_budget"}
        values: _x59 600+600x15
    alert_rule_test:
      - alertname: PosternRefusalSpike
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: write, reason: over_budget}
            exp_annotations:
              summary: Far more calls than usual are refused as over_budget.
              description: Find the caller in the log or the audit trail. Look for a looping agent, a changed catalog or a fault at the issuer.

  - name: one replica cannot reload, until the catalog is mended
    interval: 1m
    input_series:
      - series: postern_catalog_stale{job="read", instance="a"}
        values: 0x30
      - series: postern_catalog_stale{job="read", instance="b"}
        values: 0x9 1x9 0x10
    alert_rule_test:
      - {alertname: PosternCatalogStale, eval_time: 12m} # a rollout may be under way
      - alertname: PosternCatalogStale
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, job: read}
            exp_annotations:
              summary: A server could not reload its catalog, and serves an earlier one.
              description: Find "cannot reload" in its log. Mend the catalog, or restart the server if the log asks for that.
      - {alertname: PosternCatalogStale, eval_time: 22m}
