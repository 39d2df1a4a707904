# For `promtool test rules`.
rule_files:
  - ../../packaging/prometheus/ergtop.rules.yml

tests:
  - name: a lost GPU alerts, and a moment's absence or a partition does not
    interval: 1m
    input_series:
      - series: ergtop_device_state{instance="n1", device="a", kind="gpu", state="lost"}
        values: 0 0 1 1 1 0
      - series: ergtop_device_state{instance="n1", device="b", kind="gpu", state="lost"}
        values: 0 0 0 0 1 0
      - series: ergtop_device_state{instance="n1", device="c/mig1.0", kind="gpu", state="lost"}
        values: 1x5
      - series: ergtop_device_state{instance="n1", device="d", kind="gpu", state="asleep"}
        values: 1x5
    alert_rule_test:
      - {eval_time: 1m, alertname: GpuLost, exp_alerts: []}
      - eval_time: 4m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: a, kind: gpu, state: lost}
            exp_annotations: {summary: GPU a on n1 is lost}
      - {eval_time: 5m, alertname: GpuLost, exp_alerts: []}

  - name: a driver that stays silent alerts
    interval: 1m
    input_series:
      - series: ergtop_device_state{instance="n1", device="a", kind="gpu", state="stale"}
        values: 1 1 0 1x6
    alert_rule_test:
      - {eval_time: 6m, alertname: GpuNotAnswering, exp_alerts: []}
      - eval_time: 8m
        alertname: GpuNotAnswering
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: a, kind: gpu, state: stale}
            exp_annotations: {summary: The driver of GPU a on n1 does not answer}

  - name: the first Xid alerts, and so does its return
    interval: 1m
    input_series:
      - series: ergtop_xids_total{instance="n1", device="a", kind="gpu", xid="79"}
        values: _x5 1x24 2x20
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuXidError, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuXidError
        exp_alerts: &xid
          - exp_labels: {severity: warning, instance: n1, device: a, kind: gpu, xid: "79"}
            exp_annotations: {summary: Xid 79 on GPU a of n1}
      - {eval_time: 20m, alertname: GpuXidError, exp_alerts: []}
      - {eval_time: 31m, alertname: GpuXidError, exp_alerts: *xid}
      - {eval_time: 45m, alertname: GpuXidError, exp_alerts: []}

  - name: heat alerts, even in bursts, and a power cap or one burst does not
    interval: 1m
    input_series:
      - series: ergtop_throttle{job="e", instance="n1", device="a", kind="gpu", reason="sw_thermal"}
        values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale
      - series: ergtop_throttle{job="e", instance="n1", device="b", kind="gpu", reason="temp_edge"}
        values: 1x15 stale
      - series: ergtop_throttle{job="e", instance="n1", device="b", kind="gpu", reason="prochot"}
        values: 1x15 stale
      - series: ergtop_throttle{job="e", instance="n1", device="c", kind="gpu", reason="sw_power_cap"}
        values: 1x30
      - series: ergtop_throttle{job="e", instance="n1", device="d", kind="gpu", reason="thermal"}
        values: _x7 1 1 stale
      - {series: 'ergtop_sample_age_seconds{job="e", instance="n1", device="a", kind="gpu"}', values: 1x30}
      - {series: 'ergtop_sample_age_seconds{job="e", instance="n1", device="b", kind="gpu"}', values: 1x30}
      - {series: 'ergtop_sample_age_seconds{job="e", instance="n1", device="c", kind="gpu"}', values: 1x30}
      - {series: 'ergtop_sample_age_seconds{job="e", instance="n1", device="d", kind="gpu"}', values: 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuThermalThrottling
        exp_alerts:
          - exp_labels: {severity: warning, job: e, instance: n1, device: a, kind: gpu}
            exp_annotations: {summary: GPU a on n1 is slowed by heat}
          - exp_labels: {severity: warning, job: e, instance: n1, device: b, kind: gpu}
            exp_annotations: {summary: GPU b on n1 is slowed by heat}
      - {eval_time: 30m, alertname: GpuThermalThrottling, exp_alerts: []}

  - name: a GPU that is held but idle alerts with its holders, and a pause or a busy one does not
    interval: 1m
    input_series:
      - {series: 'ergtop_held_idle_seconds{instance="n1", device="a", kind="gpu"}', values: 0+60x40 stale}
      - {series: 'ergtop_held_idle_seconds{instance="n1", device="b", kind="gpu"}', values: 0+60x20 0+60x20}
      - {series: 'ergtop_device_holder{instance="n1", device="a", kind="gpu", user="ann", slurm_job="7"}', values: 1x50}
      - series: ergtop_device_holder{instance="n1", device="a", kind="gpu", pod_uid="1f", pod_namespace="ml", pod_name="nb"}
        values: 1x50
      - {series: 'ergtop_device_holder{instance="n1", device="b", kind="gpu", user="bo"}', values: 1x50}
      - {series: 'ergtop_device_holder{instance="n1", device="c", kind="gpu", user="bo"}', values: 1x50}
    alert_rule_test:
      - {eval_time: 30m, alertname: GpuHeldButIdle, exp_alerts: []}
      - eval_time: 35m
        alertname: GpuHeldButIdle
        exp_alerts:
          - exp_labels: {severity: info, instance: n1, device: a, kind: gpu, user: ann, slurm_job: "7"}
            exp_annotations: {summary: "GPU a on n1 has been idle for 35m 0s, held by ann in job 7"}
          - exp_labels: {severity: info, instance: n1, device: a, kind: gpu, pod_uid: 1f, pod_namespace: ml, pod_name: nb}
            exp_annotations: {summary: "GPU a on n1 has been idle for 35m 0s, held in pod ml/nb"}
      - {eval_time: 42m, alertname: GpuHeldButIdle, exp_alerts: []}

  - name: ECC errors alert until a reset, and old or few corrected ones do not
    interval: 1m
    input_series:
      - {series: 'ergtop_ecc_errors{instance="n1", device="a", name="uncorrected"}', values: 0 0 2x10 0x60}
      - {series: 'ergtop_ecc_errors{instance="n1", device="a", name="lifetime_uncorrected"}', values: 5x70}
      - {series: 'ergtop_ecc_errors{instance="n1", device="a", name="corrected"}', values: 900+1x70}
      - {series: 'ergtop_ecc_errors{instance="n1", device="b", name="corrected"}', values: 0+5x70}
    alert_rule_test:
      - {eval_time: 1m, alertname: GpuUncorrectedEccErrors, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuUncorrectedEccErrors
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: a, name: uncorrected}
            exp_annotations: {summary: GPU a on n1 has had 2 uncorrected ECC errors}
      - {eval_time: 20m, alertname: GpuUncorrectedEccErrors, exp_alerts: []}
      - eval_time: 65m
        alertname: GpuManyCorrectedEccErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: b, name: corrected}
            exp_annotations: {summary: GPU b on n1 corrects many ECC errors}

  - name: a remapping that is new, pending or failed alerts, and an old one does not
    interval: 1m
    input_series:
      - {series: 'ergtop_remapped_rows{instance="n1", device="a", name="uncorrectable"}', values: 3x4 4x10}
      - {series: 'ergtop_remapped_rows{instance="n1", device="a", name="pending"}', values: 0x4 1x3 0x6}
      - {series: 'ergtop_remapped_rows{instance="n1", device="a", name="failed"}', values: 0x9 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuRowsRemapped, exp_alerts: []}
      - {eval_time: 4m, alertname: GpuRowRemapPending, exp_alerts: []}
      - {eval_time: 6m, alertname: GpuRowRemapFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: GpuRowsRemapped
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: a, name: uncorrectable}
            exp_annotations: {summary: GPU a on n1 has remapped a row after an uncorrectable error}
      - eval_time: 6m
        alertname: GpuRowRemapPending
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: a, name: pending}
            exp_annotations: {summary: GPU a on n1 needs a reset to remap a row of memory}
      - {eval_time: 12m, alertname: GpuRowRemapPending, exp_alerts: []}
      - eval_time: 12m
        alertname: GpuRowRemapFailed
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: a, name: failed}
            exp_annotations: {summary: GPU a on n1 could not remap a row of memory}
