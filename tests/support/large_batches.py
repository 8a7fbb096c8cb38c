"""One export request that is past the Collector's default limits, over both gRPC and HTTP."""

import base64
import random

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from support.processes import http
from support.telemetry import fullsend_trace


def padded_trace(*sizes):
    """A run that passes both fullsend scorers, with one more span of each size in bytes."""
    trace = fullsend_trace()
    for size in sizes:
        # Random, or compression would bring it under a broker's limit.
        document = base64.b64encode(random.Random(len(trace.spans)).randbytes(size * 3 // 4)).decode()
        trace.span("read document", trace.root, {"document": document})
    return trace


def large_traces():
    """Over 20 MiB in all. The first alone is more than one Kafka message holds."""
    return [padded_trace(*[2**19] * 36), *(padded_trace(2**19, 2**19) for _ in range(3))]


def send_as_one_request(collector, traces, protocol):
    request = ExportTraceServiceRequest()
    for trace in traces:
        request.MergeFrom(trace.request())
    if protocol == "grpc":
        with grpc.insecure_channel(collector.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
            TraceServiceStub(channel).Export(request, timeout=60)
    else:
        headers = {"Content-Type": "application/x-protobuf"}
        url = f"http://{collector.http}/v1/traces"
        http.post(url, request.SerializeToString(), headers=headers, timeout=60).raise_for_status()
