# Prometheus rules for Postern. docs/reference/observability.md explains each.
# Replicas are grouped by namespace and job. Outside Kubernetes the first is simply absent.
groups:
  - name: postern
    rules:
      - alert: PosternUnknownOutcome
        expr: sum by (namespace, job, gen_ai_tool_name) (increase(postern_unknown_outcomes_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A call of {{ $labels.gen_ai_tool_name }} may or may not have taken effect.
          description: It may settle itself. Find it with `postern ops list`, and see why the backend gave no sure answer.

      - alert: PosternUnknownOutcomeUnsettled
        expr: max by (namespace, job) (postern_unknown_operations) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Writes whose outcome is still unknown: {{ $value }}."
          description: Each keeps its locks. Run `postern ops list`, check the backend, then run `postern ops resolve`.

      # The caller has a while to send the same call again, which goes on with the task.
      - alert: PosternTaskPartlyDone
        expr: max by (namespace, job) (postern_partly_done_operations) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Tasks that have stopped partly done: {{ $value }}."
          description: Each keeps its locks. Find it with `postern ops list`. `postern ops show` says why it stopped, and how to undo or close it.

      - alert: PosternOutcomeContradicted
        expr: sum by (namespace, job, gen_ai_tool_name) (increase(postern_contradicted_outcomes_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A late result overturned how a call of {{ $labels.gen_ai_tool_name }} was settled.
          description: Find "contradicts" in the log, run `postern ops show` on that operation, and check what was done in between.

      - alert: PosternAuditStoreDown
        expr: min by (namespace, job) (postern_store_up{store="audit"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A write server cannot use the audit store, and refuses every write.
          description: Its log has the cause. Restore the database or the way to it. If the chain lost a record, find out why before a restart.

      - alert: PosternRedisDown
        expr: min by (namespace, job) (postern_store_up{store="redis"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A write server cannot use Redis, and refuses every new write.
          description: Its log has the cause. Restore Redis or the way to it. An empty one will do.

      # Each replica appends a heartbeat every minute, so an idle chain grows too.
      - alert: PosternChainStopped
        expr: time() - max by (namespace, job) (postern_audit_head_timestamp_seconds) > 300
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The audit store answers, but the chain has taken no record for over five minutes.
          description: Find "heartbeat" in the log. Look for a full disk, a read-only standby, a lost INSERT grant or a held lock.

      - alert: PosternCatalogStale
        expr: max by (namespace, job) (postern_catalog_stale) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server could not reload its catalog, and serves an earlier one.
          description: Find "cannot reload" in its log. Mend the catalog, or restart the server if the log asks for that.

      # Asking for a confirmation or an approval is a write's normal course.
      - alert: PosternRefusalSpike
        expr: |
          sum by (namespace, job, reason) (rate(postern_refusals_total{reason!~"confirmation_required|approval_required"}[5m])) > 1
          unless
          sum by (namespace, job, reason) (rate(postern_refusals_total[5m]))
            < 4 * sum by (namespace, job, reason) (rate(postern_refusals_total[1h] offset 15m))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Far more calls than usual are refused as {{ $labels.reason }}.
          description: Find the caller in the log or the audit trail. Look for a looping agent, a changed catalog or a fault at the issuer.
