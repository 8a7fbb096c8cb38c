# Objectives that differ from the default, and the environments that page. See docs/alerts.md.
groups:
  - name: tracescore.objectives
    rules:
      - record: tracescore:objective
        expr: vector(0.99)
        labels: {agent: ops-agent, name: approval_first}
      # Without this, every environment alerts. Runs that name no environment always do.
      # - {record: "tracescore:paging_environment", expr: vector(1), labels: {environment: production}}
