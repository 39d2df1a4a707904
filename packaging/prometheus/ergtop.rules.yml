# Alerts on the metrics of `ergtop serve`. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: ergtop
    rules:
      # A partition, whose id has a slash, also goes when the GPU is divided anew.
      - alert: GpuLost
        expr: ergtop_device_state{kind=~"gpu|npu", state="lost", device!~".*/.*"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} is lost"

      - alert: GpuNotAnswering
        expr: ergtop_device_state{kind=~"gpu|npu", state="stale"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The driver of GPU {{ $labels.device }} on {{ $labels.instance }} does not answer"

      # An Xid's series begins at 1 with its first error, which increase() cannot see.
      - alert: GpuXidError
        expr: >-
          increase(ergtop_xids_total[10m]) > 0
          or (ergtop_xids_total unless ergtop_xids_total offset 10m)
        labels:
          severity: warning
        annotations:
          summary: "Xid {{ $labels.xid }} on GPU {{ $labels.device }} of {{ $labels.instance }}"

      # Throttling comes in bursts, so this asks for a third of the scrapes in ten minutes.
      - alert: GpuThermalThrottling
        expr: >-
          max by (job, instance, device, kind) (
            count_over_time(ergtop_throttle{kind=~"gpu|npu", reason=~".*thermal.*|temp_.*|prochot.*|vrhot.*|ratl"}[10m])
          )
          / on (job, instance, device, kind) count_over_time(ergtop_sample_age_seconds[10m])
          > 1 / 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} is slowed by heat"

      # A partition's holders are also its GPU's, so each GPU gives one alert for each holder.
      - alert: GpuHeldButIdle
        expr: >-
          ergtop_device_holder * on (job, instance, device, kind) group_left ()
          (ergtop_held_idle_seconds > 30 * 60)
        labels:
          severity: info
        annotations:
          summary: >-
            GPU {{ $labels.device }} on {{ $labels.instance }} has been idle for {{ $value | humanizeDuration }}, held
            {{- with $labels.user }} by {{ . }}{{ end }}
            {{- with $labels.slurm_job }} in job {{ . }}{{ end }}
            {{- if $labels.pod_name }} in pod {{ $labels.pod_namespace }}/{{ $labels.pod_name }}
            {{- else if $labels.pod_uid }} in pod {{ $labels.pod_uid }}{{ end }}

      # The count starts from 0 again when the GPU is reset, which is also the remedy.
      - alert: GpuUncorrectedEccErrors
        expr: ergtop_ecc_errors{name="uncorrected"} > 0
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} has had {{ $value }} uncorrected ECC errors"

      - alert: GpuManyCorrectedEccErrors
        expr: increase(ergtop_ecc_errors{name="corrected"}[1h]) > 100
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} corrects many ECC errors"

      - alert: GpuRowRemapPending
        expr: ergtop_remapped_rows{name="pending"} > 0
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} needs a reset to remap a row of memory"

      - alert: GpuRowRemapFailed
        expr: ergtop_remapped_rows{name="failed"} > 0
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} could not remap a row of memory"

      - alert: GpuRowsRemapped
        expr: increase(ergtop_remapped_rows{name="uncorrectable"}[1d]) > 0
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.device }} on {{ $labels.instance }} has remapped a row after an uncorrectable error"
