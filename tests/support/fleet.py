"""Replicas of `tracescore serve` on one topic and one ledger."""

import secrets

import yaml

from support.postgres import query, scratch_schema
from support.processes import eventually, http
from support.service import FULLSEND_MANIFEST, Tracescore


class Fleet:
    def __init__(self, folder, kafka, postgres, stack, partitions=6):
        self._folder, self._kafka, self._stack, self.partitions = folder, kafka, stack, partitions
        self.topic, self.url = f"spans-{secrets.token_hex(4)}", stack.enter_context(scratch_schema(postgres.url))
        self.replicas = []
        kafka.create_topic(self.topic, partitions)

    def replica(self, *flags, manifest=FULLSEND_MANIFEST, kafka=None, config=None, env=None, settle="2s"):
        """A new one with an empty data folder, not yet started."""
        folder = self._folder / f"replica-{len(self.replicas)}"
        folder.mkdir()
        own = {"brokers": [self._kafka.address], "topic": self.topic, "group": self.topic, "session_timeout": "10s"}
        config = yaml.safe_dump({"kafka": own | (kafka or {})} | (config or {}))
        env = {"TRACESCORE_DATABASE_URL": self.url} | (env or {})
        self.replicas.append(Tracescore(folder, *flags, manifest=manifest, config=config, env=env, settle=settle))
        self._stack.callback(self.replicas[-1].kill)
        return self.replicas[-1]

    def wait_until_shared(self, replicas):
        def shared():
            owned = [replica.metric("tracescore_kafka_partitions") for replica in replicas]
            return all(owned) and sum(owned) == self.partitions

        eventually(shared, 90, "the partitions to be shared out")

    def write(self, *requests):
        """Straight to the topic, as the Collector would. Each request holds spans of one trace."""
        self._kafka.produce(self.topic, map(span_message, requests))

    def count(self, table):
        return query(self.url, f"SELECT count(*) FROM {table}")[0][0]

    def labels(self):
        return [label for (label,) in query(self.url, "SELECT label FROM scores ORDER BY id")]

    def uncommitted(self):
        return self._kafka.uncommitted(self.topic, self.partitions)


def span_message(request):
    trace_id = request.resource_spans[0].scope_spans[0].spans[0].trace_id
    return {"key": trace_id.hex(), "value": request.SerializeToString(), "headers": {"otelcol.signal": "traces"}}


def status_of(replica):
    return http.get(f"http://{replica.admin}/api/status", timeout=30).json()
