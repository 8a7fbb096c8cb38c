# Makes Phoenix the backend. Give it to the Collector after the shipped config; see docs/phoenix.md.
# It needs contrib v0.163 or later.
#
#   otelcol-contrib --config collector-config.yaml --config examples/collector/phoenix.yaml

exporters:
  otlp_http/phoenix:
    endpoint: &endpoint ${env:PHOENIX_ENDPOINT:-http://127.0.0.1:6006}
    headers: &headers
      authorization: Bearer ${env:PHOENIX_API_KEY:-none}
      # Each agent's resource attribute openinference.project.name picks the project, unless this header does:
      # x-project-name: agents
    timeout: 30s
    sending_queue:
      batch: &batch
        sizer: bytes
        min_size: 0
        # 20 MiB. A single span that is larger is dropped.
        max_size: ${env:BACKEND_MAX_BYTES:-20971520}
  # A score span may be the first of its trace to arrive and so pick the project: it needs the same headers.
  otlp_http/phoenix_scores:
    endpoint: *endpoint
    headers: *headers
    timeout: 30s
    sending_queue:
      storage: file_storage
      batch: *batch
    retry_on_failure:
      max_elapsed_time: 0s

service:
  pipelines:
    traces/backend:
      exporters: [otlp_http/phoenix]
    traces/scores:
      exporters: [otlp_http/phoenix_scores]
