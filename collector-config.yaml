# The OpenTelemetry Collector (contrib, v0.163 or later) in front of tracescore.
#
#   agents --> :4317 / :4318 --+--> backend
#                              +--> tracescore --> :24317 / :24318 --> backend
#
# Start tracescore with OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:24318.

# Every receiver takes 64 MiB a request, as tracescore does. With message content, one of an SDK's default batches can
# pass gRPC's usual 4 MiB. Every exporter splits by bytes, and drops a single span that is over its `max_size`.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:AGENTS_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:AGENTS_HTTP:-127.0.0.1:4318}
        max_request_body_size: 67108864
  # Scores come back through a receiver of their own that feeds only the backend, so they cannot loop.
  otlp/scores:
    protocols:
      grpc:
        endpoint: ${env:SCORES_GRPC:-127.0.0.1:24317}
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:SCORES_HTTP:-127.0.0.1:24318}
        max_request_body_size: 67108864

processors:
  batch:
  # This also keeps tracescore's troubles from the agents: a batch processor never passes an exporter's error back,
  # so a full queue cannot make agents retry and send the backend the same spans twice.
  batch/tracescore:
    timeout: 200ms
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT:-127.0.0.1:5317}
    tls:
      insecure: ${env:BACKEND_INSECURE:-true}
    sending_queue:
      batch: &backend_batch
        sizer: bytes
        min_size: 0
        # 4 MiB, which is what a gRPC server takes unless it is told otherwise.
        max_size: ${env:BACKEND_MAX_BYTES:-4194304}
  # No batch processor comes before this one, so a score is on disk here before tracescore is told it was delivered.
  otlp_grpc/scores:
    endpoint: ${env:BACKEND_ENDPOINT:-127.0.0.1:5317}
    tls:
      insecure: ${env:BACKEND_INSECURE:-true}
    sending_queue:
      storage: file_storage
      batch: *backend_batch
    retry_on_failure:
      max_elapsed_time: 0s
  otlp_grpc/tracescore:
    endpoint: ${env:TRACESCORE_ENDPOINT:-127.0.0.1:14317}
    tls:
      insecure: true
    compression: none
    timeout: 30s
    sending_queue:
      # One consumer keeps batches in order, so that a root does not overtake its children.
      num_consumers: 1
      storage: file_storage
      queue_size: 100000
      # No lower than tracescore's own limit, or a run could be scored without its largest span.
      batch: {sizer: bytes, min_size: 0, max_size: 67108864}
    retry_on_failure:
      initial_interval: 500ms
      max_interval: 5s
      max_elapsed_time: 0s

extensions:
  file_storage:
    directory: ${env:COLLECTOR_STORAGE:-./collector-storage}
    create_directory: true

service:
  extensions: [file_storage]
  pipelines:
    # Any sampling belongs here. tracescore needs every span of a run.
    traces/backend:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/backend]
    traces/tracescore:
      receivers: [otlp]
      processors: [batch/tracescore]
      exporters: [otlp_grpc/tracescore]
    # Some frameworks send message content as log records.
    logs/tracescore:
      receivers: [otlp]
      processors: [batch/tracescore]
      exporters: [otlp_grpc/tracescore]
    traces/scores:
      receivers: [otlp/scores]
      exporters: [otlp_grpc/scores]
