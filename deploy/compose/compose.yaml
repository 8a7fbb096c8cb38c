# Everything on one host, with ports published on loopback only. See docs/deploy.md.
name: tracescore

x-tracescore-image: &tracescore-image
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  tracescore:
    <<: *tracescore-image
    environment:
      TRACESCORE_MANIFESTS: /etc/tracescore/manifests
      TRACESCORE_TRACE_URL: http://localhost:16686/trace/{trace_id}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:24318
    volumes:
      - ./manifests:/etc/tracescore/manifests:ro
      - tracescore-data:/var/lib/tracescore
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 1m
    stop_grace_period: 30s
    restart: unless-stopped

  # It does not depend on tracescore: traces flow whether or not they are scored.
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/collector/collector-config.yaml]
    environment:
      AGENTS_GRPC: 0.0.0.0:4317
      AGENTS_HTTP: 0.0.0.0:4318
      SCORES_GRPC: 0.0.0.0:24317
      SCORES_HTTP: 0.0.0.0:24318
      BACKEND_ENDPOINT: jaeger:4317
      TRACESCORE_ENDPOINT: tracescore:14317
      COLLECTOR_STORAGE: /var/lib/collector
    volumes:
      - ../../collector-config.yaml:/etc/collector/collector-config.yaml:ro
      - collector-data:/var/lib/collector
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on:
      collector-volume: {condition: service_completed_successfully}
    restart: unless-stopped

  # A new volume belongs to root, and the Collector's image runs as user 10001.
  collector-volume:
    image: busybox:1.37
    command: [chown, "10001:10001", /var/lib/collector]
    volumes: ["collector-data:/var/lib/collector"]
    network_mode: none

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./objectives.yaml:/etc/prometheus/objectives.yaml:ro
      - ../helm/tracescore/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus-data:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yaml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yaml:ro
      - alertmanager-data:/alertmanager
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/tracescore.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../grafana/tracescore.json:/etc/grafana/tracescore.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

  # docker compose run --rm sample-agent unapproved
  sample-agent:
    <<: *tracescore-image
    profiles: [sample]
    entrypoint: [python, /opt/sample_agent.py, --endpoint, "http://collector:4318"]
    volumes: ["./sample_agent.py:/opt/sample_agent.py:ro"]
    depends_on: [collector]

volumes:
  alertmanager-data:
  collector-data:
  prometheus-data:
  tracescore-data:
