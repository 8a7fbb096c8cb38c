"""The docs' links lead somewhere, their examples load, and their tables name every key."""

import re
from pathlib import Path

import pytest

from support.commands import tracescore
from tracescore.exporter.destinations.otlp import OtlpSettings
from tracescore.scorers.judge.endpoint import JudgeEndpoint
from tracescore.scorers.manifests.conditions import Condition
from tracescore.scorers.manifests.measurement import Header
from tracescore.service.settings import Settings

TOP = Path(__file__).parents[1]
PAGES = [*TOP.glob("*.md"), *TOP.glob("docs/*.md"), *TOP.glob("examples/*/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(TOP)))
def test_links(page):
    for path, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    ("page", "flag"),
    [
        ("README.md", "--manifests"),
        ("docs/manifests.md", "--manifests"),
        ("docs/judges.md", "--manifests"),
        ("docs/trying.md", "--manifests"),
        ("docs/configuration.md", "--config"),
        ("docs/destinations.md", "--config"),
    ],
)
def test_the_example_loads(tmp_path, page, flag):
    example, *_ = re.findall(r"```yaml\n(.*?)```", (TOP / page).read_text(), re.DOTALL)
    (tmp_path / "example.yaml").write_text(example)
    (tmp_path / "manifests").symlink_to(TOP / "examples/manifests/budget.yaml")
    secrets = dict.fromkeys(re.findall(r"env: (\w+)", example), "secret")
    result = tracescore("check", flag, tmp_path / "example.yaml", env=secrets)
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    ("page", "model"),
    [
        ("configuration", Settings),
        ("destinations", OtlpSettings),
        ("judges", JudgeEndpoint),
        ("manifests", Header),
        ("manifests", Condition),
    ],
)
def test_every_key_is_documented(page, model):
    text = (TOP / f"docs/{page}.md").read_text()
    assert [key for key in model.model_fields if f"`{key}`" not in text] == []
