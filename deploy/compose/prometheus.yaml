global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [objectives.yaml, rules.yaml]

scrape_configs:
  # The rules look for this job name.
  - job_name: tracescore
    static_configs: [{targets: ["tracescore:9464"]}]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
