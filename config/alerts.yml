# Example alerts for Prometheus, whose scrape job must be named modelmirror.
# docs/monitoring.md describes the metrics, and docs/troubleshooting.md the remedies.
groups:
  - name: modelmirror
    rules:
      - alert: ModelmirrorDown
        expr: up{job="modelmirror"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check the service and the token."

      - alert: ModelmirrorNotReady
        expr: modelmirror_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its catalog. Its log has the cause."

      - alert: ModelmirrorRequestsFailing
        expr: |
          sum without (code) (rate(modelmirror_request_errors_total{code=~"5.."}[10m]))
            / sum without (outcome) (
                rate(modelmirror_requests_total{outcome!~"local|intercept"}[10m]))
            > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.instance }} fail. Its log has the causes."

      - alert: ModelmirrorOutOfSpace
        expr: increase(modelmirror_request_errors_total{code="507"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has failed requests for want of a working disk with room."

      # A cache that is full is normal. One that cannot keep its floor is not.
      - alert: ModelmirrorDiskLow
        expr: modelmirror_disk_available_bytes < 0.8 * modelmirror_min_free_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Eviction cannot keep --min-free on {{ $labels.instance }}. Give it more disk."

      - alert: ModelmirrorUpstreamFailing
        expr: |
          sum without (reason) (rate(modelmirror_upstream_errors_total[15m]))
            / rate(modelmirror_upstream_requests_total[15m])
            > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Most requests to {{ $labels.host }} fail. Files that are not stored depend on it."

      - alert: ModelmirrorFileNeedsAttention
        expr: increase(modelmirror_events_total{kind=~"drift|damaged|bucket_damaged|wrong_source|mismatch"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has recorded {{ $labels.kind }}. See /api/v1/events."

      - alert: ModelmirrorBucketBehind
        expr: modelmirror_bucket_up == 0 or rate(modelmirror_bucket_uploads_total{result="failed"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its bucket. See bucket in /api/v1/status."

      - alert: ModelmirrorMapBroken
        expr: modelmirror_map_broken == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on its last good map, and would not start again."

      - alert: ModelmirrorClientsDistrustCA
        expr: increase(modelmirror_intercept_failures_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} break off TLS. Run modelmirror doctor on them."

      - alert: ModelmirrorCAExpiring
        expr: modelmirror_ca_expiry_time_seconds - time() < 30 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The CA of {{ $labels.instance }} has under 30 days. Run modelmirror ca rotate."
