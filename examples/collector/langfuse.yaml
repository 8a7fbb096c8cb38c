# Makes Langfuse the backend. Give it to the Collector after the shipped config; see docs/langfuse.md.
# It needs contrib v0.163 or later.
#
#   otelcol-contrib --config collector-config.yaml --config examples/collector/langfuse.yaml

exporters:
  otlp_http/langfuse:
    endpoint: &endpoint ${env:LANGFUSE_ENDPOINT}/api/public/otel
    headers: &headers
      # The base64 of "<public key>:<secret key>", on one line.
      authorization: Basic ${env:LANGFUSE_AUTH}
      x-langfuse-ingestion-version: "4"
    timeout: 30s
    sending_queue:
      batch: &batch
        sizer: bytes
        min_size: 0
        # 4 MiB, to be safe with a hosted server. A single span that is larger is dropped.
        max_size: ${env:BACKEND_MAX_BYTES:-4194304}
  # The keys pick the project, so score spans need the same ones.
  otlp_http/langfuse_scores:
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
      exporters: [otlp_http/langfuse]
    traces/scores:
      exporters: [otlp_http/langfuse_scores]
