"""A request that no Kafka message could hold, through the shipped Collector config and the real Kafka."""

from support.kafka import KafkaCollector
from support.large_batches import large_traces, send_as_one_request
from support.processes import eventually


def test_a_batch_of_20_mib_passes_through_kafka(fleet, kafka, tmp_path, stack):
    collector = stack.enter_context(KafkaCollector(tmp_path, kafka, fleet.topic))
    replica, traces = fleet.replica().start(), large_traces()

    send_as_one_request(collector, traces, "http")

    eventually(lambda: fleet.labels() == ["pass"] * 2 * len(traces), 90)
    assert replica.metric("tracescore_records_accepted_total") == sum(len(trace.spans) for trace in traces)
