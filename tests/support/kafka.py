"""The real Kafka, as one KRaft node on loopback, and a Collector that writes to it."""

import logging
import socket
from pathlib import Path

import trustme
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from support.cache import cached, run
from support.processes import Server, free_address
from support.systems import COLLECTOR_BUILDER, GO, REPOSITORY

COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
USER, PASSWORD = "scorer", "kafka-secret"


def kafka_jars():
    pom = Path(__file__).with_name("kafka-pom.xml")

    def build(folder):
        run("mvn", "--batch-mode", "--quiet", "--file", pom, COPY_JARS, f"-DoutputDirectory={folder}")

    return cached("kafka", pom.read_text(), build)


def kafka_collector_binary():
    components = Path(__file__).with_name("collector-builder-kafka.yaml")

    def build(folder):
        run("go", "run", COLLECTOR_BUILDER, "--config", components, cwd=folder, **GO)

    return cached("fleet-collector", COLLECTOR_BUILDER + components.read_text(), build) / "dist" / "otelcol"


class Kafka(Server):
    """`address` is plain text. `secure` takes TLS from `ca_file`, and SASL as `USER`."""

    def __init__(self, folder):
        self.address, self.secure, controller = free_address(), free_address(), free_address()
        authority, self.ca_file = trustme.CA(), folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self._write_keystore(authority.issue_cert("127.0.0.1"), folder / "broker.pem")
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "log.dirs": folder / "kafka-data",
            "auto.create.topics.enable": "false",
            "message.max.bytes": 16 * 2**20,  # What docs/cluster.md gives the topic.
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.session.timeout.ms": 60_000,
        }
        config = folder / "kafka.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{kafka_jars()}/*"]
        run(*java, "kafka.tools.StorageTool", "format", "--cluster-id", "tracescoreTestCluster0", "--config", config)
        super().__init__("kafka", folder, [*java, "kafka.Kafka", config], None, start_seconds=120)
        self._client = {"bootstrap.servers": self.address, "logger": logging.getLogger("kafka")}

    def create_topic(self, name, partitions):
        admin = AdminClient(self._client)
        admin.create_topics([NewTopic(name, partitions, 1)], request_timeout=60)[name].result()

    def produce(self, topic, messages):
        """Each message is the keyword arguments of `Producer.produce`."""
        producer = Producer(self._client | {"queue.buffering.max.messages": 0, "compression.type": "zstd"})
        for message in messages:
            producer.produce(topic, **message)
        assert producer.flush(120) == 0

    def uncommitted(self, topic, partitions):
        """How many messages a new member of the group that is named after `topic` would read."""
        consumer = Consumer(self._client | {"group.id": topic})
        try:
            places = consumer.committed([TopicPartition(topic, number) for number in range(partitions)], timeout=30)
            return sum(consumer.get_watermark_offsets(place, timeout=30)[1] - max(place.offset, 0) for place in places)
        finally:
            consumer.close()

    def _answers(self):
        host, port = self.address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    @staticmethod
    def _write_keystore(certificate, path):
        """Kafka reads a key only as PKCS #8."""
        key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        path.write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())


class KafkaCollector(Server):
    """Runs the shipped config for a fleet. Agents send to `http`, and scores go through `scores_http`."""

    def __init__(self, folder, kafka, topic):
        self.http, self.scores_http = free_address(), free_address()
        env = {name: free_address() for name in ("AGENTS_GRPC", "SCORES_GRPC", "BACKEND_ENDPOINT")}
        env |= {"AGENTS_HTTP": self.http, "SCORES_HTTP": self.scores_http}
        env |= {"KAFKA_BROKER": kafka.address, "KAFKA_TOPIC": topic}
        configs = [
            REPOSITORY / "collector-config.yaml",
            REPOSITORY / "deploy" / "collector-kafka.yaml",
            "yaml:service::telemetry::metrics::level: none",
        ]
        command = [kafka_collector_binary(), *(f"--config={config}" for config in configs)]
        super().__init__("collector", folder, command, f"http://{self.http}/", env)
