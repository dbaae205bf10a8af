# For `promtool test rules`. Each alert must fire for "ill" and stay silent for "well".
rule_files: [../../config/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: up{instance="ill", job="modelmirror"}
        values: 0x60
      - series: up{instance="well", job="modelmirror"}
        values: 1x59 0
      - series: up{instance="well", job="node"}
        values: 0x60
    alert_rule_test:
      - alertname: ModelmirrorDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, job: modelmirror}
            exp_annotations:
              summary: ill cannot be scraped. Check the service and the token.

  - interval: 1m
    input_series:
      - series: modelmirror_ready{instance="ill"}
        values: 0x60
      - series: modelmirror_ready{instance="well"}
        values: 1x60
    alert_rule_test:
      - alertname: ModelmirrorNotReady
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations:
              summary: ill cannot read its catalog. Its log has the cause.

  - interval: 1m
    input_series:
      - series: modelmirror_request_errors_total{instance="ill", code="502"}
        values: 0+10x60
      - series: modelmirror_requests_total{instance="ill", outcome="hit"}
        values: 0+100x60
      - series: modelmirror_requests_total{instance="ill", outcome="local"}
        values: 0+1000x60
      - series: modelmirror_request_errors_total{instance="well", code="502"}
        values: 0+1x60
      - series: modelmirror_request_errors_total{instance="well", code="404"}
        values: 0+50x60
      - series: modelmirror_requests_total{instance="well", outcome="hit"}
        values: 0+100x60
    alert_rule_test:
      - alertname: ModelmirrorRequestsFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations:
              summary: Over 5% of the requests to ill fail. Its log has the causes.

  - interval: 1m
    input_series:
      - series: modelmirror_request_errors_total{instance="ill", code="507"}
        values: 0x55 1x5
      - series: modelmirror_request_errors_total{instance="well", code="507"}
        values: 0x5 1x55
    alert_rule_test:
      - alertname: ModelmirrorOutOfSpace
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, code: "507"}
            exp_annotations:
              summary: ill has failed requests for want of a working disk with room.

  - interval: 1m
    input_series:
      - series: modelmirror_disk_available_bytes{instance="ill"}
        values: 700x60
      - series: modelmirror_min_free_bytes{instance="ill"}
        values: 1000x60
      - series: modelmirror_disk_available_bytes{instance="well"}
        values: 990x60
      - series: modelmirror_min_free_bytes{instance="well"}
        values: 1000x60
    alert_rule_test:
      - alertname: ModelmirrorDiskLow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: Eviction cannot keep --min-free on ill. Give it more disk.

  - interval: 1m
    input_series:
      - series: modelmirror_upstream_errors_total{instance="ill", host="a.example", reason="dns"}
        values: 0+3x60
      - series: modelmirror_upstream_errors_total{instance="ill", host="a.example", reason="tls"}
        values: 0+3x60
      - series: modelmirror_upstream_requests_total{instance="ill", host="a.example"}
        values: 0+10x60
      - series: modelmirror_upstream_errors_total{instance="ill", host="b.example", reason="dns"}
        values: 0+3x60
      - series: modelmirror_upstream_requests_total{instance="ill", host="b.example"}
        values: 0+10x60
    alert_rule_test:
      - alertname: ModelmirrorUpstreamFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, host: a.example}
            exp_annotations:
              summary: Most requests to a.example fail. Files that are not stored depend on it.

  - interval: 1m
    input_series:
      - series: modelmirror_events_total{instance="ill", kind="drift"}
        values: 0x30 1x30
      - series: modelmirror_events_total{instance="well", kind="changed"}
        values: 0+1x60
    alert_rule_test:
      - alertname: ModelmirrorFileNeedsAttention
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, kind: drift}
            exp_annotations:
              summary: ill has recorded drift. See /api/v1/events.

  - interval: 1m
    input_series:
      - series: modelmirror_bucket_up{instance="ill"}
        values: 0x60
      - series: modelmirror_bucket_up{instance="well"}
        values: 1x55 0x5
    alert_rule_test:
      - alertname: ModelmirrorBucketBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: ill cannot write to its bucket. See bucket in /api/v1/status.

  - interval: 1m
    input_series:
      - series: modelmirror_map_broken{instance="ill"}
        values: 1x60
      - series: modelmirror_map_broken{instance="well"}
        values: 0x58 1 1
    alert_rule_test:
      - alertname: ModelmirrorMapBroken
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: ill runs on its last good map, and would not start again.

  - interval: 1m
    input_series:
      - series: modelmirror_intercept_failures_total{instance="ill"}
        values: 0+1x60
      - series: modelmirror_intercept_failures_total{instance="well"}
        values: 0x55 1x5
    alert_rule_test:
      - alertname: ModelmirrorClientsDistrustCA
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: Clients of ill break off TLS. Run modelmirror doctor on them.

  - interval: 1m
    input_series:
      - series: modelmirror_ca_expiry_time_seconds{instance="ill"}
        values: 2500000x60
      - series: modelmirror_ca_expiry_time_seconds{instance="well"}
        values: 2700000x60
    alert_rule_test:
      - alertname: ModelmirrorCAExpiring
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The CA of ill has under 30 days. Run modelmirror ca rotate.
