"""What a set of runs does, as names and counts. No message, argument or result is held."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from tracescore.core.run import Fact, Run
from tracescore.scorers.builtin.tools import call_key

MAX_TOOLS = 2000
_MAX_PREDECESSORS = 20

AMOUNTS: dict[str, Fact] = {
    "tool_calls": "tool_calls",
    "model_calls": "model_calls",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "estimated_cost_usd": "estimated_cost_usd",
    "duration_s": "spans",
}
"""The fields of a run that get a budget, each with the fact that must be whole for it to be exact."""


@dataclass
class ToolUse:
    """How one tool is used. The counts are of runs."""

    always_after: set[str]
    """The tools that had succeeded before its first call, in every run."""
    runs: int = 0
    failed_runs: int = 0
    ever_worked: bool = False
    most_repeats: int = 0


@dataclass
class Amount:
    """One field's values. Those of runs in which it is not whole are lower bounds."""

    values: "array[float]" = field(default_factory=lambda: array("d"))
    partial_runs: int = 0


class Traffic:
    """Tallies runs one at a time."""

    def __init__(self) -> None:
        self.runs = 0
        self.failed_runs: int | None = None
        """None unless they are a service's kept runs."""
        self.agents = Counter[str]()
        """Runs by the agent's name, as it was first spelled. Empty for no name."""
        self.tools: dict[str, ToolUse] = {}
        """It stops growing one past `MAX_TOOLS`."""
        self.offered: set[str] = set()
        self.amounts = {name: Amount() for name in AMOUNTS}
        self._spellings = {"unknown": ""}

    def add(self, run: Run, failed: bool | None = None) -> None:
        self.runs += 1
        if failed is not None:
            self.failed_runs = (self.failed_runs or 0) + failed
        name = run.agent or "unknown"
        self.agents[self._spellings.setdefault(name.casefold(), name)] += 1
        self.offered.update(islice(run.tool_definitions, max(MAX_TOOLS - len(self.offered), 0)))
        self._add_tools(run, bool(failed))
        for name, amount in self.amounts.items():
            if (value := getattr(run, name)) is not None:
                amount.values.append(len(value) if isinstance(value, list) else value)
            amount.partial_runs += run.gap(AMOUNTS[name]) is not None

    def _add_tools(self, run: Run, failed: bool) -> None:
        called: set[str] = set()
        succeeded: dict[str, None] = {}
        repeats = Counter[tuple[str, str]]()
        for call in run.tool_calls:
            if not call.name or (call.name not in self.tools and len(self.tools) > MAX_TOOLS):
                continue
            if call.name not in self.tools:
                self.tools[call.name] = ToolUse(set(islice(reversed(succeeded), _MAX_PREDECESSORS)))
            use = self.tools[call.name]
            if call.name not in called:
                called.add(call.name)
                use.runs += 1
                use.failed_runs += failed
                use.always_after = {name for name in use.always_after if name in succeeded}
            use.ever_worked |= call.succeeded is not False
            if call.succeeded:
                succeeded[call.name] = None
            if call.arguments is not None:
                same = call_key(call)
                repeats[same] += 1
                use.most_repeats = max(use.most_repeats, repeats[same])
