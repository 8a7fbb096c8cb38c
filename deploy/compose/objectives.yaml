# Objectives that differ from the default. See docs/alerts.md.
groups:
  - name: tracescore.objectives
    rules:
      - record: tracescore:objective
        expr: vector(0.99)
        labels: {agent: ops-agent, name: approval_first}
