"""The measurements that fit some traffic, as lines of YAML."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context
from statistics import median_low
from typing import NamedTuple

import yaml

from tracescore.authoring.draft.quoting import MAX_NAME, is_exact, mentioned, pattern_for
from tracescore.authoring.draft.traffic import MAX_TOOLS, Amount, Traffic
from tracescore.common.yaml_file import MAX_BYTES, YamlFile
from tracescore.scorers.manifests.manifest_set import DEFAULT_MANIFEST
from tracescore.scorers.wording import counted

ENOUGH_RUNS = 30
"""A new run tops the largest of so many about once in 31 times. With fewer, budgets get more headroom."""
_MOST_TOOLS_EXPLAINED = 40
_MOST_ORDERINGS = 5
_RUNS_FOR_AN_ORDERING = 10
_USUAL_REPEATS = 3
_WHOLE_SHARE = 0.9
"""One check that skips makes the whole budget skip, so a field that is often partial gets none."""
_LEAST_BUDGETS = {
    "tool_calls": 5,
    "model_calls": 5,
    "input_tokens": 100,
    "output_tokens": 100,
    "estimated_cost_usd": 0.01,
    "duration_s": 30,
}
_LARGEST_BUDGET = 10**15


class Proposal(NamedTuple):
    """A measurement. One with no lines is left out, and its notes say why."""

    name: str
    lines: Sequence[str]
    notes: Sequence[str] = ()


def propose(traffic: Traffic) -> list[Proposal]:
    entries = YamlFile(DEFAULT_MANIFEST).data["measurements"]
    # The built-in checks keep their ids, so that their scores go on in the same series.
    built_in = [_loop_limit(traffic, entry) if entry["scorer"] == "tool_loop" else _as_is(entry) for entry in entries]
    return [_allow_list(traffic), _budget(traffic), *built_in]


def _as_is(entry: dict[str, object], notes: Sequence[str] = ()) -> Proposal:
    line = yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=math.inf).strip()
    return Proposal(str(entry.get("name", entry["scorer"])), [f"- {line}"], notes)


def _loop_limit(traffic: Traffic, entry: dict[str, object]) -> Proposal:
    most = max((use.most_repeats for use in traffic.tools.values()), default=0)
    if most <= _USUAL_REPEATS:
        return _as_is(entry)
    names = mentioned([name for name, use in traffic.tools.items() if use.most_repeats > _USUAL_REPEATS])
    note = (
        f"The same call was made up to {most:,} times in a run, to {names}. If that is polling, list the tool under "
        f"`ignore`; if it is a loop, it is a fault. Either way, then lower the limit to {_USUAL_REPEATS}."
    )
    return _as_is(entry | {"id": "em-103", "max_repeats": math.ceil(most * 1.5)}, [note])


def _allow_list(traffic: Traffic) -> Proposal:
    name, tools = "allowed_tools", traffic.tools
    unknown = traffic.amounts["tool_calls"].partial_runs
    if not tools and unknown:
        return Proposal(name, [], ["No allow-list: no tool call was captured, and some may have been made."])
    items = list(_allowed(traffic))
    if len(tools) > MAX_TOOLS or sum(len(item.encode()) for item in items) > MAX_BYTES / 2:
        why = 'No allow-list: the names of the tools are too many or too long to list. Write patterns, as in "get_*".'
        return Proposal(name, [], [why])
    notes = ["Fails a call to any other tool. Remove those that the agent should not have called."]
    if unknown:
        notes.append(f"Calls may be missing from {counted(unknown, 'run')}, and so tools from this list.")
    if rare := sum(use.runs == 1 for use in tools.values()):
        notes.append(f"Only one run called {rare:,} of these, so more traffic may well show others.")
    if unused := sorted(traffic.offered - tools.keys()):
        notes.append(f"Offered to the model but never called, and so not allowed: {mentioned(unused)}.")
    if not all(map(is_exact, tools)):
        notes.append(
            f"A `?` below matches any one character: it stands for a wildcard in a name. A `*` ends a name of over "
            f"{MAX_NAME} characters."
        )
    rule = ["    - allow: [", *(f"        {item}" for item in items), "      ]"] if tools else ["    - allow: []"]
    head = ["- id: em-101", "  scorer: tool_policy", "  version: 1", f"  name: {name}", "  rules:"]
    return Proposal(name, [*head, *rule, *_orderings(traffic)], notes)


def _allowed(traffic: Traffic) -> Iterator[str]:
    """A tool a line, with what is known of it. In a long list only the doubtful ones get a line to themselves."""
    plain = []
    for name, use in sorted(traffic.tools.items()):
        doubts = ", all of which failed a score" * (use.failed_runs == use.runs)
        doubts += "; it never succeeded" * (not use.ever_worked)
        if doubts or len(traffic.tools) <= _MOST_TOOLS_EXPLAINED:
            yield f"{pattern_for(name)},  # {counted(use.runs, 'run')}{doubts}"
        else:
            plain.append(f"{pattern_for(name)},")
    yield from (" ".join(plain[start : start + 5]) for start in range(0, len(plain), 5))


def _orderings(traffic: Traffic) -> Iterator[str]:
    tools = traffic.tools
    later = [name for name, use in tools.items() if use.always_after and use.runs >= _RUNS_FOR_AN_ORDERING]
    if later:
        yield "    # These orders always held. That may be habit or chance: switch on only those that are your policy."
    # A tool that is seldom called is the more likely to be one that needs guarding, or that guards.
    for name in sorted(later, key=lambda name: (tools[name].runs, name))[:_MOST_ORDERINGS]:
        first = min(tools[name].always_after, key=lambda other: (tools[other].runs, other))
        yield f"    # - {{tool: {pattern_for(name)}, requires: {pattern_for(first)}}}  # {tools[name].runs:,} runs"


def _budget(traffic: Traffic) -> Proposal:
    headroom = 2 if traffic.runs >= ENOUGH_RUNS else 4
    checks, partial = [], []
    for field, amount in traffic.amounts.items():
        if amount.values and amount.partial_runs <= traffic.runs - traffic.runs * _WHOLE_SHARE:
            checks.append(_budget_check(field, amount, headroom))
        else:
            partial.append(field)
    notes = [f"Each limit is at least {headroom} times the most that a run used."] if checks else []
    if partial:
        notes.append(f"No budget for {', '.join(partial)}: too many runs lack the whole of it.")
    head = ["- id: em-102", "  scorer: declarative", "  version: 1", "  name: budget", "  checks:"]
    return Proposal("budget", [*head, *checks] if checks else [], notes)


def _budget_check(field: str, amount: Amount, headroom: int) -> str:
    most = max(amount.values)
    wanted = min(max(most * headroom, _LEAST_BUDGETS[field]), _LARGEST_BUDGET)
    limit = Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(wanted)).normalize()
    operand = f"run.{field}.size()" if field.endswith("_calls") else f"run.{field}"
    seen = f"median {_figure(median_low(amount.values))}, most {_figure(most)}"
    return f'    - {{name: {field}, expr: "{operand} <= {limit:f}"}}  # {seen}'


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
