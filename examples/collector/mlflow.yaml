# Makes MLflow the backend. Give it to the Collector after the shipped config; see docs/mlflow.md.
# It needs contrib v0.163 or later.
#
#   otelcol-contrib --config collector-config.yaml --config examples/collector/mlflow.yaml

exporters:
  otlp_http/mlflow:
    endpoint: &endpoint ${env:MLFLOW_ENDPOINT:-http://127.0.0.1:5000}
    headers: &headers
      # The whole header, such as "Bearer <token>" or "Basic <base64 of username:password>".
      authorization: "${env:MLFLOW_AUTHORIZATION:-}"
      x-mlflow-experiment-id: "${env:MLFLOW_EXPERIMENT_ID:-0}"
    timeout: 30s
    sending_queue:
      batch: &batch
        sizer: bytes
        min_size: 0
        # 20 MiB. A single span that is larger is dropped.
        max_size: ${env:BACKEND_MAX_BYTES:-20971520}
  # Every span of a trace must name the same experiment, score spans included.
  otlp_http/mlflow_scores:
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
      exporters: [otlp_http/mlflow]
    traces/scores:
      exporters: [otlp_http/mlflow_scores]
