# Prometheus alert rules for Lockstep. The chart wraps these groups in a PrometheusRule.
#
# Every expression keeps the labels that the scraper adds, so several installations can share one
# Prometheus. Only the leader has series for sets, targets and clusters.
groups:
  - name: lockstep
    rules:
      - alert: LockstepTargetFailing
        # A retry may pass through other phases, which must not restart the wait.
        expr: |-
          max without (phase) (max_over_time(lockstep_target_phase{phase="Failed"}[5m]))
          and lockstep_target_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.set_namespace }}/{{ $labels.set }} fails on {{ $labels.target_cluster }}"
          description: "For the cause, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#locksteptargetfailing

      - alert: LockstepTargetBehind
        # Waiting for a wave or being paused is intended, and the last two have their own alerts.
        expr: |-
          lockstep_target_behind_seconds > 900
          unless ignoring (phase) lockstep_target_phase{phase=~"Held|Paused|Failed|Unreachable"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.set_namespace }}/{{ $labels.set }} is behind on {{ $labels.target_cluster }}"
          description: "The cluster has lacked the wanted release for {{ $value | humanizeDuration }}."
          runbook_url: docs/runbook.md#locksteptargetbehind

      - alert: LockstepTargetUnconfirmed
        # A member whose health cannot be seen never times out, so its target never fails.
        expr: lockstep_target_phase{phase="Applied"}
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.set_namespace }}/{{ $labels.set }} is not known to work on {{ $labels.target_cluster }}"
          description: "For what it waits for, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#locksteptargetunconfirmed

      - alert: LockstepSourceStale
        expr: lockstep_source_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The source of {{ $labels.set_namespace }}/{{ $labels.set }} cannot be fetched"
          description: "New commits do not reach the clusters, which keep their last good release."
          runbook_url: docs/runbook.md#lockstepsourcestale

      - alert: LockstepSetStalled
        expr: lockstep_set_stalled == 1 unless lockstep_set_rollout_halted == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.set_namespace }}/{{ $labels.set }} cannot go on without a change"
          description: "For the cause, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#lockstepsetstalled

      - alert: LockstepClusterDown
        expr: lockstep_cluster_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Cluster {{ $labels.cluster_namespace }}/{{ $labels.target_cluster }} does not answer"
          description: "It receives no release and its drift is not repaired."
          runbook_url: docs/runbook.md#lockstepclusterdown

      - alert: LockstepPruneHeld
        expr: lockstep_target_prune_held == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Deletions by {{ $labels.set_namespace }}/{{ $labels.set }} on {{ $labels.target_cluster }} wait for approval"
          description: "To see and approve them, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#locksteppruneheld

      - alert: LockstepDriftFight
        # In a quick fight repairs back off, and are too few to be counted.
        expr: increase(lockstep_target_drift_total[15m]) > 5 or lockstep_set_drift_fight == 1
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Something keeps changing objects of {{ $labels.set_namespace }}/{{ $labels.set }}{{ with $labels.target_cluster }} on {{ . }}{{ end }}"
          description: "For the fields and their manager, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#lockstepdriftfight

      - alert: LockstepRolloutHalted
        expr: lockstep_set_rollout_halted == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The rollout of {{ $labels.set_namespace }}/{{ $labels.set }} has halted"
          description: "The release failed in a wave and goes no further."
          runbook_url: docs/runbook.md#locksteprollouthalted

      - alert: LockstepReleaseHeld
        expr: |-
          lockstep_target_phase{phase="Held"}
          unless ignoring (phase, target_cluster) lockstep_set_rollout_halted == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "A release of {{ $labels.set_namespace }}/{{ $labels.set }} has been held from {{ $labels.target_cluster }} for a day"
          description: "To see what it waits for, run: lockstep status {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#lockstepreleaseheld

      - alert: LockstepSetPinned
        expr: lockstep_set_pinned == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.set_namespace }}/{{ $labels.set }} has been pinned for a day"
          description: "It ignores commits until: lockstep rollback --clear {{ $labels.set_namespace }}/{{ $labels.set }}"
          runbook_url: docs/runbook.md#lockstepsetpinned

      - alert: LockstepConfigInvalid
        expr: lockstep_config_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Lockstep refuses part of its configuration
          description: "The log and the dashboard name the file, line and field."
          runbook_url: docs/runbook.md#lockstepconfiginvalid

      - alert: LockstepGeneratorNotReady
        expr: lockstep_generator_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A generator does not have one set for each of its items
          description: "{{ $labels.generator_namespace }}/{{ $labels.generator }} keeps its last sets. `lockstep status` says why."
          runbook_url: docs/runbook.md#lockstepgeneratornotready

      - alert: LockstepNoLeader
        expr: max without (instance, pod) (lockstep_leader) == 0 or absent(lockstep_leader)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No Lockstep replica is syncing
          description: "No cluster receives a release or has its drift repaired."
          runbook_url: docs/runbook.md#lockstepnoleader
