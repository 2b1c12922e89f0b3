"""A one-node Apache Kafka cluster in KRaft mode, and librdkafka's mock for where Java is missing.

Run this module to fetch the broker's jars ahead of time.
"""

import hashlib
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import confluent_kafka
from confluent_kafka.admin import AdminClient, NewTopic

from tests.servers.certificates import issue_certificates
from tests.servers.support import (
    Unavailable,
    cache_directory,
    find_program,
    free_port,
    kill,
    start,
    wait_for,
)

POM = Path(__file__).with_name("kafka-pom.xml")
USER, PASSWORD = "txmon", "broker-secret-5e1f"
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,  # a killed broker cannot register again before this
}
QUIET = {"log_level": 0}


class Cluster:
    """What tests do with either kind of cluster. It goes through a client that is not ours."""

    bootstrap: str

    def produce(self, topic, values, *, key=None, partition=-1, headers=None, **settings):
        """Write `values` (bytes, text, or None for a tombstone) and wait until they are stored."""
        producer = confluent_kafka.Producer(self._client_settings() | settings)
        errors = []
        for value in values:
            if len(producer) >= 50_000:
                producer.flush()
            producer.produce(
                topic,
                value,
                key,
                partition,
                headers=headers,
                on_delivery=lambda error, _: error and errors.append(error),
            )
        if producer.flush(120) or errors:
            raise RuntimeError(f"could not write to {topic}: {errors[:1] or 'timed out'}")

    def consume(self, topic, count):
        """The first `count` messages of a one-partition topic."""
        consumer = confluent_kafka.Consumer(self._client_settings() | {"group.id": "tests"})
        messages = []

        def enough():
            messages.extend(m for m in consumer.consume(count, 0.2) if not m.error())
            return len(messages) >= count

        try:
            consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
            wait_for(enough, f"{count} messages on {topic}")
        finally:
            consumer.close()
        return messages[:count]

    def _client_settings(self):
        return {"bootstrap.servers": self.bootstrap, "message.max.bytes": 2**25} | QUIET


class Broker(Cluster):
    """`addresses` maps each security protocol to its listener; `bootstrap` is the plain one."""

    def __init__(self, directory, secure, settings):
        protocols = ["PLAINTEXT", *(["SSL", "SASL_PLAINTEXT", "SASL_SSL"] if secure else [])]
        self.directory = directory
        self.addresses = {protocol: f"127.0.0.1:{free_port()}" for protocol in protocols}
        self.bootstrap = self.addresses["PLAINTEXT"]
        self.certificates = issue_certificates(directory) if secure else None
        self.user, self.password = USER, PASSWORD
        self._properties = directory / "server.properties"
        self._java = java_command()
        self._configure(settings)

    def start(self):
        """Start, or start again on the same ports and data."""
        log = self.directory / "broker.log"
        log.write_text("")
        self.process = start(
            [*self._java, "kafka.Kafka", self._properties],
            log,
            ready=lambda: "Kafka Server started" in log.read_text(),
            timeout=240,
        )

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        kill(self.process)

    def restart(self):
        self.stop()
        self.start()

    def create_topic(self, name, partitions=1, config=None):
        admin = AdminClient(self._client_settings())
        admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[name].result()

        def led():
            found = admin.list_topics(timeout=30).topics.get(name)
            return found and [p.leader for p in found.partitions.values()] == [1] * partitions

        wait_for(led, f"the topic {name}")
        return name

    def _configure(self, overrides):
        controller = f"127.0.0.1:{free_port()}"
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = ",".join(f"{name}:{name}" for name in self.addresses)
        settings = SETTINGS | {
            "log.dirs": self.directory / "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
        }
        accounts = []
        if self.certificates:
            settings |= self._security_settings()
            for bits in (256, 512):
                accounts += ["--add-scram", f"SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]"]
        lines = [f"{key}={value}\n" for key, value in (settings | overrides).items()]
        self._properties.write_text("".join(lines))
        tool = [*self._java, "kafka.tools.StorageTool", "format", "-c", self._properties]
        subprocess.run([*tool, "-t", "A" * 21 + "w", *accounts], check=True, capture_output=True)

    def _security_settings(self):
        """SSL demands a client certificate. SASL takes PLAIN, SCRAM and unsigned OAuth tokens."""
        keystore = self.directory / "keystore.pem"
        keystore.write_text(self.certificates.key.read_text() + self.certificates.own.read_text())
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.authority,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        }
        package = "org.apache.kafka.common.security"
        modules = {
            "plain": f'{package}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "scram-sha-256": f"{package}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{package}.scram.ScramLoginModule required;",
            "oauthbearer": f"{package}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";',
        }
        for listener in ("sasl_plaintext", "sasl_ssl"):
            for mechanism, module in modules.items():
                settings[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
        return settings


@contextmanager
def kafka(settings=None, *, secure=False):
    """A real broker. `secure` adds the SSL, SASL_PLAINTEXT and SASL_SSL listeners."""
    with tempfile.TemporaryDirectory(prefix="txmon-kafka-") as directory:
        broker = Broker(Path(directory), secure, settings or {})
        broker.start()
        try:
            yield broker
        finally:
            broker.kill()


class MockCluster(Cluster):
    """Makes topics, of four partitions, on first use. kafka-python needs `api_version: 2.3`."""

    def __init__(self, bootstrap):
        self.bootstrap = bootstrap


@contextmanager
def mock_kafka():
    host = confluent_kafka.Producer({"test.mock.num.brokers": 1} | QUIET)
    (broker,) = host.list_topics(timeout=30).brokers.values()
    try:
        yield MockCluster(f"{broker.host}:{broker.port}")
    finally:
        host.close()


def fetch_jars(pom=POM):
    """The directory of the jars that `pom` lists, fetched by Maven on first use."""
    jars = cache_directory() / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if jars.exists():
        return jars
    maven = find_program("mvn", "install Maven, which fetches the Java servers")
    jars.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        fetched = Path(scratch) / "jars"
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
        result = subprocess.run(
            [maven, "-q", "-B", "-f", pom, *goal], capture_output=True, text=True
        )
        if result.returncode:
            raise Unavailable(f"Maven could not fetch {pom.name}:\n{result.stdout[-1000:]}")
        with suppress(OSError):  # another process got there first
            fetched.rename(jars)
    return jars


def java_command(pom=POM):
    java = find_program("java", "install Java 17 or later to run the Kafka broker")
    frugal = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return [java, *frugal, "-cp", f"{fetch_jars(pom)}/*"]


if __name__ == "__main__":
    print(fetch_jars())
