import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config import Config, load_config
from monitor.records.errors import TxmonError

ROOT = Path(__file__).parents[2]
SECRET = "hunter2Zq9"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "monitor.yml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, **options)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text):
        with pytest.raises(TxmonError) as caught:
            load(text)
        return str(caught.value)

    return refusal


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "detection:\nweb:\n"])
def test_an_empty_file_or_section_gives_the_defaults(load, text, tmp_path):
    assert load(text) == Config(state_directory=str(tmp_path / "txmon-state"))


def test_by_default_alerts_are_printed_and_only_loopback_is_served():
    config = load_config(None)
    assert [channel.name for channel in config.channels] == ["stdout"]
    assert config.web.listen.startswith("127.0.0.1:")


def test_the_example_loads_with_every_commented_block_switched_on(load, monkeypatch):
    example = (ROOT / "config/monitor.yml").read_text()
    assert len(load(example).channels) == 1
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "k" * 32 if "URL" not in name else "https://example.com/")
    config = load(re.sub(r"(?m)^  # ", "  ", example))
    assert (len(config.sources), len(config.channels)) == (2, 6)


def test_the_declared_type_decides_what_a_value_means(load):
    config = load("""
        sources:
          - {type: Kafka, brokers: 'k:9092', topics: 2024, server: no, tls: Yes,
             sasl: {username: 1e3, password: 0123, mechanism: scram-sha-512}}
        detection: {sensitivity: HIGH, daily_budget: "7", sensitive_tables: cards}
    """)
    (source,) = config.sources
    assert (source.topic_names, source.server, source.tls) == (("2024",), "no", True)
    assert (source.sasl.username, source.sasl.password) == ("1e3", "0123")
    assert source.sasl.mechanism == "SCRAM-SHA-512"
    detection = config.detection
    assert (detection.sensitivity, detection.daily_budget) == ("high", 7)
    assert detection.sensitive_tables == ("cards",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = "sources:\r\n  - type: stdin\r\n    server: zürich\r\n"
    assert load(text.encode(encoding)).sources[0].server == "zürich"


def test_references_are_filled_in_once_and_stay_text(load, monkeypatch, tmp_path):
    monkeypatch.setenv("TRICKY", "a: b # ${HOME}")
    monkeypatch.delenv("BUDGET", raising=False)
    (tmp_path / "token").write_text("sixteen-characters\n")
    config = load("""
        sources:
          - type: stdin
            server: ${TRICKY}/$${LITERAL}/$5
        detection:
          daily_budget: ${BUDGET:-3}
        web:
          token: ${file:token}
    """)
    assert config.sources[0].server == "a: b # ${HOME}/${LITERAL}/$5"
    assert (config.detection.daily_budget, config.web.token) == (3, "sixteen-characters")


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load("state_directory: state\nsources: {type: file, path: ~/logs/*.csv}")
    assert config.state_directory == str(tmp_path / "state")
    assert config.sources[0].path == str(Path.home() / "logs/*.csv")


def test_anchors_and_merges_work(load):
    config = load("""
        channels:
          - &first {type: file, path: /a, min_severity: critical}
          - {<<: *first, name: second, path: /b}
    """)
    assert [(c.path, c.min_severity) for c in config.channels] == [
        ("/a", "critical"),
        ("/b", "critical"),
    ]


def test_commands_that_need_no_secret_work_without_them(load):
    text = """
        sources:
          - {type: kafka, brokers: k, topics: t, sasl: {username: u, password: "${UNSET_1}"}}
        channels: [{type: slack, url: "${UNSET_2}"}]
        state_directory: /state
    """
    assert load(text, secrets=False).state_directory == "/state"
    with pytest.raises(TxmonError, match="set the environment variable UNSET_1"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chanels: []", "line 1: unknown key 'chanels'. Did you mean 'channels'?"),
        ("detection:\n  sensitivty: low", "line 2, detection: unknown key 'sensitivty'. Did"),
        ("logging: {colour: 1}", "Use one of: level, format."),
        ("channels:\n- type: slak", "line 2, channels[0].type: this value is not known. Did you"),
        ("channels:\n- url: x", "line 2, channels[0]: add the key 'type', one of: webhook, "),
        ("channels:\n- type: slack", "add the key 'url'"),
        ("channels:\n- type: slack\n  url:", "line 3, channels[0].url: this has no value"),
        ("channels: [{type: stdout}, {type: stdout}]", "give each its own name"),
        ("channels: [{type: stdout, match: {usr: a}}]", "the keys of match and exclude are"),
        ("channels: [{type: stdout, match: {client: 10.0.0.0/33}}]", "no CIDR block"),
        ("channels: [{type: stdout, send_resolved: maybe}]", "expected true or false"),
        ("detection: {daily_budget: lots}", "daily_budget: expected a whole number."),
        ("detection: {daily_budget: 0}", "expected a whole number >= 1."),
        ("web: {}\nlogging: {}\nweb: {}", "line 3: this key repeats line 1"),
        ("web: 9464", "expected lines of the form 'key: value'"),
        ("web:\n\tlisten: x", "line 2: this is not valid YAML. Indent evenly with plain"),
        ("web: {}\n---\nweb: {}", "line 2: a second YAML document"),
        ("state_directory: ${file:missing}", "missing: No such file or directory."),
        (b"web: \xff\xfe", "Save it as UTF-8"),
        pytest.param("web: " + "[" * 600, "nested too deeply", id="nested"),
        pytest.param("#" * 2**21, "larger than 1 MB", id="large"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_remedy(refusal, text, message):
    assert message in refusal(text)
    assert "monitor.yml" in refusal(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TxmonError, match=r"absent\.yml: No such file"):
        load_config(tmp_path / "absent.yml")


def test_a_small_file_that_stands_for_billions_of_keys_is_refused(refusal):
    value = "&a0 {level: info}"
    for n in range(40):
        value = f"&a{n + 1} {{<<: [{value}, *a{n}, *a{n}]}}"
    assert "line 1, logging" in refusal(f"logging: {value}")


@pytest.mark.parametrize(
    "text",
    [
        "web:\n  token: SECRET",
        "web:\n  token: *SECRET",
        "web:\n  token: !SECRET",
        "web:\n  token: 'SECRET",
        "web:\n  token: @SECRET",
        "web:\n  token: [SECRET]",
        "web:\n  token: ${SECRET+}",
        "web:\n  token:SECRET",
        "web: {token:SECRET}",
        "web: {token: a,SECRET}",
        "logging: {level: SECRET}",
        "channels: [{type: SECRET}]",
        "channels: [{type: slack, url: SECRET}]",
        "channels: [{type: slack, url: 'https://host:SECRET/'}]",
        "channels: [{type: slack, url: 'https://h/', timeout_seconds: SECRET}]",
        'channels: [{type: slack, url: "https://h/", headers: {Authorization: "a\\nSECRET"}}]',
        "channels: [{type: slack, url: 'https://h/', headers: {Authorization:SECRET}}]",
        "channels: [{type: webhook, url: 'https://h/', secret: whsec_SECRET!}]",
        "channels: [{type: pagerduty, routing_key: SECRET}]",
    ],
)
def test_no_error_repeats_a_secret(refusal, text):
    assert SECRET not in refusal(text.replace("SECRET", SECRET))


PIECES = [
    *("sources:", "channels:", "web:", "type: ", "kafka", "slack", "url: ", "tls: ", "match: "),
    *("\n", "  ", "- ", "[", "]", "{", "}", ",", "&a ", "*a", "<<: ", "? ", "~", "${", "!!set "),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join))
def test_any_text_gives_a_config_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.yml"
    path.write_text(text)
    try:
        assert isinstance(load_config(path), Config)
    except TxmonError as error:
        assert "any.yml" in str(error)
