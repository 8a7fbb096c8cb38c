# Makes the Collector write to Kafka for a fleet of replicas. It needs contrib v0.163 or later, and is laid over
# the usual configuration:
#
#   otelcol-contrib --config collector-config.yaml --config deploy/collector-kafka.yaml

exporters:
  kafka/tracescore:
    brokers: ["${env:KAFKA_BROKER:-127.0.0.1:9092}"]
    # One topic for both, keyed by trace id, puts a run's spans and content logs in one partition.
    traces:
      topic: ${env:KAFKA_TOPIC:-tracescore}
    logs:
      topic: ${env:KAFKA_TOPIC:-tracescore}
    signal_header: true
    partition_traces_by_id: true
    partition_logs_by_trace_id: true
    timeout: 30s
    producer:
      required_acks: -1
      compression: zstd
      # 16 MiB before compression. Give the topic the same max.message.bytes.
      max_message_bytes: 16777216
      allow_auto_topic_creation: false
    sending_queue:
      # One consumer keeps batches in order, so that a root does not overtake its children.
      num_consumers: 1
      storage: file_storage
      queue_size: 100000
      # Under max_message_bytes, with room for the key and headers. A single span that is larger is dropped.
      batch: {sizer: bytes, min_size: 0, max_size: 16000000}
    retry_on_failure:
      initial_interval: 500ms
      max_interval: 5s
      max_elapsed_time: 0s

service:
  pipelines:
    traces/tracescore:
      exporters: [kafka/tracescore]
    logs/tracescore:
      exporters: [kafka/tracescore]
