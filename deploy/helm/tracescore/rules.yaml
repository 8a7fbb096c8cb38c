# A plain Prometheus rule file, which the chart also wraps in a PrometheusRule. docs/alerts.md explains each alert,
# and how to change the thresholds without editing this file.
groups:
  # One group, so that each rule reads what the rules above it have just recorded.
  - name: tracescore.scores
    rules:
      - record: label:tracescore_scores:increase1h
        expr: sum by (namespace, agent, name, version, label) (increase(tracescore_scores_total[1h]))

      # The seven days that ended a day ago, so that a fall takes a day to enter its own baseline.
      - record: label:tracescore_scores:last_week
        expr: sum_over_time(label:tracescore_scores:increase1h[7d:1h] offset 1d)

      - record: tracescore:minimum_scores:in_force
        expr: max(tracescore:minimum_scores) or vector(20)

      # A verdict is a pass or a fail. These three have no series below the minimum, so nothing built on them alerts.
      - record: measurement:tracescore_verdicts:increase1h
        expr: |
          sum without (label) (label:tracescore_scores:increase1h{label=~"pass|fail"})
          >= scalar(tracescore:minimum_scores:in_force)

      - record: measurement:tracescore_verdicts:last_week
        expr: |
          sum without (label) (label:tracescore_scores:last_week{label=~"pass|fail"})
          >= scalar(tracescore:minimum_scores:in_force)

      - record: measurement:tracescore_scores:increase1h
        expr: sum without (label) (label:tracescore_scores:increase1h) >= scalar(tracescore:minimum_scores:in_force)

      - record: measurement:tracescore_pass_rate:1h
        expr: |
          label:tracescore_scores:increase1h{label="pass"}
          / ignoring (label) measurement:tracescore_verdicts:increase1h

      - record: measurement:tracescore_pass_rate:last_week
        expr: |
          label:tracescore_scores:last_week{label="pass"}
          / ignoring (label) measurement:tracescore_verdicts:last_week

      # The most specific objective wins. `0 * rate` only lends its labels.
      - record: measurement:tracescore_pass_rate:objective
        expr: |
          0 * measurement:tracescore_pass_rate:1h + on (agent, name) group_left () tracescore:objective{agent!="", name!=""}
          or 0 * measurement:tracescore_pass_rate:1h + on (agent) group_left () tracescore:objective{agent!="", name=""}
          or 0 * measurement:tracescore_pass_rate:1h + on (name) group_left () tracescore:objective{agent="", name!=""}
          or 0 * measurement:tracescore_pass_rate:1h + scalar(tracescore:objective{agent="", name=""} or vector(0.9))

      # The margin keeps a rate that equals its objective from falling under it by a rounding error.
      - record: measurement:tracescore_pass_rate:below_objective
        expr: measurement:tracescore_pass_rate:1h < measurement:tracescore_pass_rate:objective - 1e-9

      # Five points and three standard errors down. The arcsine form of the two-proportion test holds near 100%,
      # where the usual form takes a single failure for a regression.
      - record: measurement:tracescore_pass_rate:below_last_week
        expr: |
          measurement:tracescore_pass_rate:1h < measurement:tracescore_pass_rate:last_week - 0.05
          and
          2 * (asin(sqrt(measurement:tracescore_pass_rate:last_week)) - asin(sqrt(measurement:tracescore_pass_rate:1h)))
          > 3 * sqrt(1 / measurement:tracescore_verdicts:last_week + 1 / measurement:tracescore_verdicts:increase1h)

      - record: measurement:tracescore_pass_rate:falling
        expr: measurement:tracescore_pass_rate:below_objective or measurement:tracescore_pass_rate:below_last_week

      # 1 if the evaluator gets known runs wrong, else 0 if it decided them all. No series if the check is off or
      # over three hours old, or if the judge was merely down: that says nothing about who moved.
      - record: agent:tracescore_evaluator_drifted:bool
        expr: |
          max by (namespace, agent) (
            (
              1 + 0 * (
                tracescore_anchor_critical_false_passes > 0
                or tracescore_anchor_agreement_ratio < scalar(max(tracescore:minimum_agreement) or vector(0.9))
              )
              or tracescore_anchor_undecided == 0
            )
            and time() - tracescore_anchor_last_check_timestamp_seconds < 3 * 3600
          )

      - record: agent:tracescore_scores:increase1h
        expr: max by (namespace, agent) (sum without (label) (label:tracescore_scores:increase1h))

      - alert: TracescorePassRateBelowObjective
        expr: |
          measurement:tracescore_pass_rate:below_objective
          unless on (namespace, agent) agent:tracescore_evaluator_drifted:bool
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An agent's pass rate is below its objective.
          description: >-
            {{ $labels.agent }} passed {{ $labels.name }} ({{ $labels.version }}) in
            {{ $value | humanizePercentage }} of the last hour's runs.
          runbook_url: docs/alerts.md#tracescorepassratebelowobjective

      - alert: TracescorePassRateBelowLastWeek
        expr: |
          measurement:tracescore_pass_rate:below_last_week
          unless on (namespace, agent) agent:tracescore_evaluator_drifted:bool
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An agent's pass rate is significantly below last week's.
          description: >-
            {{ $labels.agent }} passed {{ $labels.name }} ({{ $labels.version }}) in
            {{ $value | humanizePercentage }} of the last hour's runs, which is less than chance explains.
          runbook_url: docs/alerts.md#tracescorepassratebelowlastweek

      - alert: TracescoreAgentRegressed
        expr: |
          measurement:tracescore_pass_rate:falling
          and on (namespace, agent) agent:tracescore_evaluator_drifted:bool == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Agent regressed: its pass rate fell, and the evaluator still gets the anchors right."
          description: >-
            {{ $labels.agent }} passed {{ $labels.name }} ({{ $labels.version }}) in
            {{ $value | humanizePercentage }} of the last hour's runs.
          runbook_url: docs/alerts.md#tracescoreagentregressed

      - alert: TracescoreEvaluatorDrifted
        expr: |
          measurement:tracescore_pass_rate:falling
          and on (namespace, agent) agent:tracescore_evaluator_drifted:bool == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Evaluator drifted: a pass rate fell, and the evaluator gets the anchors wrong."
          description: >-
            {{ $labels.name }} ({{ $labels.version }}) passed {{ $value | humanizePercentage }} of the last hour's
            runs of {{ $labels.agent }}, but that rate cannot be trusted.
          runbook_url: docs/alerts.md#tracescoreevaluatordrifted

      # An evaluator that turns lenient raises the pass rate, so the alert above never sees it.
      - alert: TracescoreAnchorsMisjudged
        expr: |
          agent:tracescore_evaluator_drifted:bool == 1
          unless on (namespace, agent) measurement:tracescore_pass_rate:falling
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The evaluator gets the anchors wrong, though no pass rate has fallen.
          description: The scores of {{ $labels.agent }} may be hiding failures.
          runbook_url: docs/alerts.md#tracescoreanchorsmisjudged

      - alert: TracescoreSkipsRising
        expr: |
          label:tracescore_scores:increase1h{label="skip"} / ignoring (label) measurement:tracescore_scores:increase1h
          > 0.2 + (
            label:tracescore_scores:last_week{label="skip"}
            / ignoring (label) (sum without (label) (label:tracescore_scores:last_week) > 0)
            or 0 * measurement:tracescore_scores:increase1h
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More runs than usual cannot be judged from their telemetry.
          description: >-
            {{ $labels.name }} ({{ $labels.version }}) skipped {{ $value | humanizePercentage }} of the last hour's
            runs of {{ $labels.agent }}.
          runbook_url: docs/alerts.md#tracescoreskipsrising

      - alert: TracescoreErrorsRising
        expr: |
          label:tracescore_scores:increase1h{label="error"} / ignoring (label) measurement:tracescore_scores:increase1h
          > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A scorer is failing.
          description: >-
            {{ $labels.name }} ({{ $labels.version }}) gave an error for {{ $value | humanizePercentage }} of the
            last hour's runs of {{ $labels.agent }}.
          runbook_url: docs/alerts.md#tracescoreerrorsrising

      # Compared with the same hour of the week, so that nights and weekends are not taken for outages.
      - alert: TracescoreAgentQuiet
        expr: |
          (
            (agent:tracescore_scores:increase1h offset 1w or agent:tracescore_scores:increase1h offset 1d)
            >= scalar(tracescore:minimum_scores:in_force)
            unless agent:tracescore_scores:increase1h > 0
          )
          and on (namespace) up{job="tracescore"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An agent that is usually busy at this hour has had no run scored.
          description: "{{ $labels.agent }} has had no score for over an hour."
          runbook_url: docs/alerts.md#tracescoreagentquiet

  - name: tracescore.service
    rules:
      # A pod that cannot be scheduled is no target at all, so look for missing targets too.
      - alert: TracescoreDown
        expr: |
          up{job="tracescore"} == 0
          or absent(up{job="tracescore"})
          or (
            max by (namespace, job) (max_over_time(up{job="tracescore", namespace!=""}[1d]))
            unless on (namespace) up{job="tracescore"}
            and on (job) up{job="tracescore"}
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: tracescore is down.
          description: Runs are not being scored, and the pass-rate alerts cannot see them. Agents are not affected.
          runbook_url: docs/alerts.md#tracescoredown

      - alert: TracescoreSpansRefused
        expr: increase(tracescore_requests_refused_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: tracescore keeps refusing requests.
          description: "{{ $labels.instance }} is refusing telemetry, for the reason {{ $labels.reason }}."
          runbook_url: docs/alerts.md#tracescorespansrefused

      - alert: TracescoreRunsEvicted
        expr: increase(tracescore_runs_closed_total{cause="evicted"}[30m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The buffer is full, and runs are being closed unjudged.
          description: '{{ $labels.instance }} evicted about {{ $value | printf "%.0f" }} runs in 30 minutes.'
          runbook_url: docs/alerts.md#tracescorerunsevicted

      - alert: TracescoreRunsScoredEarly
        expr: increase(tracescore_runs_with_late_spans_total[30m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Spans arrived after their runs were scored, so those scores may be wrong.
          description: '{{ $labels.instance }} got late spans for about {{ $value | printf "%.0f" }} runs in 30 minutes.'
          runbook_url: docs/alerts.md#tracescorerunsscoredearly

      - alert: TracescoreDeliveriesStuck
        expr: tracescore_delivery_backlog_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Scores are not reaching a destination.
          description: The oldest score for {{ $labels.destination }} has waited {{ $value | humanizeDuration }}.
          runbook_url: docs/alerts.md#tracescoredeliveriesstuck

      # In a fleet, the replica that was refused need not be the one that shows the shared backlog.
      - alert: TracescoreDeliveriesRefused
        expr: |
          increase(tracescore_deliveries_total{result="refused"}[1h]) > 0
          and on (namespace, destination) tracescore_delivery_set_aside > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A destination is refusing scores for good.
          description: '{{ $labels.destination }} refused about {{ $value | printf "%.0f" }} scores in the last hour.'
          runbook_url: docs/alerts.md#tracescoredeliveriesrefused

      - alert: TracescoreManifestRejected
        expr: tracescore_manifests_rejected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change to the manifests was rejected.
          description: >-
            {{ $labels.instance }} is using the last good manifests, and will not start again until this is fixed.
          runbook_url: docs/alerts.md#tracescoremanifestrejected

      - alert: TracescoreKafkaLag
        expr: tracescore_kafka_lag_seconds > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica is behind on Kafka, or cannot reach it.
          description: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind, and so are its scores."
          runbook_url: docs/alerts.md#tracescorekafkalag

      # A replica that cannot join its group owns nothing, and so is behind on nothing.
      - alert: TracescoreKafkaUnread
        expr: sum by (namespace) (tracescore_kafka_partitions) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is reading from Kafka.
          description: The replicas are up, but none owns a partition, so runs are not being scored.
          runbook_url: docs/alerts.md#tracescorekafkaunread
