"""Each compression, as the real Collector writes it."""

from collections import Counter

import yaml

from support.processes import Server, eventually, free_address, http
from support.systems import collector_binary
from support.telemetry import fullsend_trace, trace_request

ACCEPTED = [("http", name) for name in ("gzip", "zstd", "snappy", "x-snappy-framed")] + [("grpc", "gzip")]
REFUSED = [("grpc", "zstd"), ("grpc", "snappy")]


def collector_with_a_pipeline_for_each(folder, service, inlets):
    config = {
        "receivers": {},
        "exporters": {},
        "service": {"pipelines": {}, "telemetry": {"metrics": {"level": "none"}}},
    }
    for (protocol, compression), address in inlets.items():
        receiver, exporter = f"otlp/{protocol}-{compression}", f"otlp_{protocol}/{compression}"
        config["receivers"][receiver] = {"protocols": {"http": {"endpoint": address}}}
        config["exporters"][exporter] = {
            "endpoint": f"http://{getattr(service, protocol)}",
            "tls": {"insecure": True},
            "compression": compression,
            "sending_queue": {"enabled": False},
            "retry_on_failure": {"enabled": False},
        }
        pipeline = {"receivers": [receiver], "exporters": [exporter]}
        config["service"]["pipelines"][f"traces/{protocol}-{compression}"] = pipeline
    (folder / "collector.yaml").write_text(yaml.safe_dump(config))
    return Server("collector", folder, [collector_binary(), "--config=collector.yaml"], f"http://{address}/")


def test_http_takes_gzip_zstd_and_both_forms_of_snappy_and_grpc_takes_gzip(serve, tmp_path, stack):
    service, inlets = serve(), {form: free_address() for form in ACCEPTED + REFUSED}
    stack.enter_context(collector_with_a_pipeline_for_each(tmp_path, service, inlets))

    def send(form):
        # Large enough for several snappy frames.
        body = trace_request(fullsend_trace(tools=1000).spans, "fullsend").SerializeToString()
        url, headers = f"http://{inlets[form]}/v1/traces", {"Content-Type": "application/x-protobuf"}
        return eventually(lambda: [http.post(url, body, headers=headers, timeout=30)])[0]

    assert [send(form).status_code for form in ACCEPTED] == [200] * len(ACCEPTED)
    assert Counter(row["label"] for row in service.wait_for_rows(2 * len(ACCEPTED))) == {"pass": 2 * len(ACCEPTED)}
    assert all(b"grpc-encoding" in send(form).content for form in REFUSED)
