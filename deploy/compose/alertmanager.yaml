route:
  receiver: on-call
  group_by: [alertname, agent, environment]
  group_wait: 10s

receivers:
  # Until you give it somewhere to send them, alerts show only on Alertmanager's page.
  - name: on-call
    # webhook_configs: [{url: "https://hooks.example.com/alerts"}]
