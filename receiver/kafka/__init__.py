"""Reading what the Collector's Kafka exporter writes. Only `reader` and `log_ends` need the `cluster` extra."""
