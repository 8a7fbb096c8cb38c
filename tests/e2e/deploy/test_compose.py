"""The image's install, and the Compose file's services run as processes with the settings that it gives them."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.cache import cached, debian_program, run
from support.conda import conda_environment
from support.deploy_files import COMPOSE
from support.processes import Server, eventually, http
from support.systems import GO, Jaeger
from support.telemetry import genai_trace
from tracescore import __version__


@pytest.fixture(scope="module")
def services():
    compose = conda_environment("compose", "docker-compose=5.5.1") / "docker-compose"
    resolved = run(compose, "--file", COMPOSE / "compose.yaml", "--profile", "sample", "config", "--format", "json")
    return json.loads(resolved)["services"]


def binds(service):
    return [(Path(each["source"]), each["target"]) for each in service.get("volumes", []) if each["type"] == "bind"]


def mount(host, service):
    for source, target in binds(service):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, host.path(target))


def alertmanager_binary(version):
    """Debian's build does not run from an unpacked package: it reads its templates from a fixed path."""
    package = "github.com/prometheus/alertmanager/cmd/alertmanager"

    def build(folder):
        run("go", "mod", "init", "alertmanagerbuild", cwd=folder, **GO)
        run("go", "get", "-tool", f"{package}@{version}", cwd=folder, **GO)
        run("go", "build", "-o", "alertmanager", package, cwd=folder, **GO)

    return cached("alertmanager", version, build) / "alertmanager"


def alertmanager(host, service, webhook):
    mount(host, service)
    config = host.path("/etc/alertmanager/alertmanager.yaml")
    config.write_text(
        re.sub(r'# (webhook_configs: \[{url: )".*"', rf'\1"{webhook}"', config.read_text()).replace("10s", "1s")
    )
    flags = [flag.replace("=/", f"={host.root}/") for flag in service["command"]]
    command = [
        alertmanager_binary(service["image"].partition(":")[2]),
        *flags,
        f"--web.listen-address={host.addresses[9093]}",
    ]
    return Server("alertmanager", host.root, command, host.url(9093, "/-/ready"))


def prometheus(host, service):
    """Only intervals and hold times are shortened. `test_rules.py` tests the real ones."""
    mount(host, service)
    config, rules = host.path("/etc/prometheus/prometheus.yml"), host.path("/etc/prometheus/rules.yaml")
    config.write_text(host.local(config.read_text()).replace("15s", "1s"))
    rules.write_text(re.sub(r"for: (\d+)m", r"for: \1s", rules.read_text()))
    command = [debian_program("prometheus", "prometheus"), f"--config.file={config}"]
    command += [f"--storage.tsdb.path={host.path('/prometheus')}", f"--web.listen-address={host.addresses[9090]}"]
    return Server("prometheus", host.root, command, host.url(9090, "/-/ready"))


def value_of(host, query):
    found = http.get(host.url(9090, "/api/v1/query"), params={"query": query}, timeout=10).json()["data"]["result"]
    return float(found[0]["value"][1]) if found else None


def test_the_image_installs_without_build_tools_and_is_not_root(image):
    assert __version__ in run(image.bin / "tracescore", "--version", cwd=image.root)
    assert all(path.is_dir() for path in image.copied)
    assert not {"pip", "pytest"} & {path.name for path in image.bin.iterdir()}
    assert image.user == "10001:10001"


def test_what_compose_mounts_and_builds_exists(services):
    sources = [source for service in services.values() for source, _ in binds(service)]
    build = services["tracescore"]["build"]
    assert [path for path in [*sources, Path(build["context"], build["dockerfile"])] if not path.exists()] == []


def test_compose_publishes_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_host_that_compose_names_is_one_of_its_services(services):
    files = [yaml.safe_load((COMPOSE / name).read_text()) for name in ("prometheus.yaml", "grafana-datasource.yaml")]
    settings = [(service.get("environment"), service.get("entrypoint")) for service in services.values()]
    assert set(re.findall(r"([a-z]+):\d{4}", json.dumps([files, settings]))) - {"localhost"} <= set(services)


def test_an_agent_that_turns_bad_reaches_the_webhook(host, image, services, stack, stand_in):
    jaeger = stack.enter_context(Jaeger(host.root))
    for name in ("tracescore", "collector", "sample-agent"):
        mount(host, services[name])
    service = stack.enter_context(host.tracescore(services["tracescore"]["environment"]))
    collector = host.collector(services["collector"]["environment"], services["collector"]["command"])
    collector.env["BACKEND_ENDPOINT"] = jaeger.otlp
    for server in (
        collector,
        alertmanager(host, services["alertmanager"], stand_in.url),
        prometheus(host, services["prometheus"]),
    ):
        stack.enter_context(server)

    def send(scenario, runs):
        python, script, *flags = services["sample-agent"]["entrypoint"]
        command = [image.bin / python, host.path(script), *map(host.local, flags), scenario]
        return run(*command, "--runs", runs, "--pause", 0, cwd=host.root).split()[-1]

    _, python, *healthcheck = services["tracescore"]["healthcheck"]["test"]
    run(image.bin / python, *map(host.local, healthcheck))
    eventually(lambda: value_of(host, "sum(tracescore_scores_total)") == 0, 60, "the first scrape")

    send("approved", 30)
    eventually(lambda: value_of(host, 'measurement:tracescore_pass_rate:1h{name="approval_first"}') == 1, 60)
    assert value_of(host, 'ALERTS{alertname!="TracescoreDown"}') is None

    trace_id = send("unapproved", 30)
    [alert] = eventually(lambda: pass_rate_alerts(stand_in), 90, "the alert")
    assert alert["status"] == "firing"
    assert alert["labels"] == {
        "alertname": "TracescorePassRateBelowObjective",
        "severity": "critical",
        "agent": "ops-agent",
        "name": "approval_first",
        "version": "em-005@1",
    }
    assert re.match(r"ops-agent passed approval_first \(em-005@1\) in [\d.]+%", alert["annotations"]["description"])
    assert value_of(host, 'measurement:tracescore_pass_rate:objective{name="approval_first"}') == 0.99
    eventually(lambda: "evaluate approval_first" in [span["operationName"] for span in jaeger.spans(trace_id)], 60)
    assert service.terminate() == 0


def test_production_pages_and_staging_does_not(host, services, stack, stand_in):
    mount(host, services["tracescore"])
    stack.enter_context(host.tracescore(services["tracescore"]["environment"]))
    stack.enter_context(alertmanager(host, services["alertmanager"], stand_in.url))
    server = prometheus(host, services["prometheus"])
    objectives = host.path("/etc/prometheus/objectives.yaml")
    objectives.write_text(objectives.read_text().replace("# - {record", "- {record"))
    stack.enter_context(server)
    eventually(lambda: value_of(host, "sum(tracescore_scores_total)") == 0, 60, "the first scrape")

    for environment in ("staging", "production"):
        for _ in range(30):
            trace = genai_trace(tools=["restart_service"], attributes={"deployment.environment.name": environment})
            body, headers = trace.request().SerializeToString(), {"Content-Type": "application/x-protobuf"}
            http.post(host.url(14318, "/v1/traces"), body, headers=headers, timeout=10).raise_for_status()
        below = f'measurement:tracescore_pass_rate:below_objective{{environment="{environment}"}}'
        eventually(lambda below=below: value_of(host, below) == 0, 60, f"the fall in {environment}")

    [alert] = eventually(lambda: pass_rate_alerts(stand_in), 90, "the alert")
    assert (alert["labels"]["environment"], alert["labels"]["severity"]) == ("production", "critical")
    assert value_of(host, 'ALERTS{environment="staging"}') is None
    link = alert["annotations"]["changes_url"]
    assert link == "http://localhost:9464/changes?agent=ops-agent&environment=production"
    assert http.get(host.url(9464, link.replace("http://localhost:9464", "/api")), timeout=10).status_code == 200


def pass_rate_alerts(webhook):
    """On a slow machine, the seconds before the first scrape can outlast the shortened hold of `TracescoreDown`."""
    alerts = [alert for request in list(webhook.received) for alert in request.json()["alerts"]]
    return [alert for alert in alerts if alert["labels"]["alertname"] != "TracescoreDown"]
