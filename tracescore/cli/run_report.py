"""What `tracescore inspect` says of a trace: each run, what it lacks, and whatever keeps it from being scored."""

import json
from collections.abc import Iterable, Iterator, Sequence

import click

from tracescore.cli.span_tree import MAX_SPANS, shown, tool_details, tree_lines
from tracescore.core.conventions.unread import unread_scopes
from tracescore.core.otlp.records import Record
from tracescore.core.otlp.span import LogRecord, Span
from tracescore.core.run import Cause, Gap, Run, in_start_order
from tracescore.core.run.conversation import Conversation
from tracescore.core.run.decoding import decode
from tracescore.core.run.gaps import FACTS
from tracescore.receiver.files import runs_in
from tracescore.scorers.engine.linking import link_runs
from tracescore.scorers.manifests.manifest_set import DEFAULT_MANIFEST, Manifests
from tracescore.scorers.wording import counted

_ABSENT = "not captured"


def report_traces(traces: Iterable[tuple[bytes, Sequence[Record]]], manifests: Manifests) -> Iterator[str]:
    """One block of text for each run, and for each trace that has none, one that says why."""
    without_run: list[str] = []

    def runs() -> Iterator[Run]:
        for trace_id, records in traces:
            if not (found := runs_in(trace_id, records, manifests.selectors)):
                spans, logs = decode(records)
                title = f"{click.style('No run', bold=True)} in trace {trace_id.hex()}"
                without_run.append(f"{title}\n  {_why_no_run([*spans.values()], logs)}")
            yield from found

    for run in as_scored(runs(), manifests):
        yield from without_run
        without_run.clear()
        yield "\n".join(_report_run(run, manifests))
    yield from without_run


def as_scored(runs: Iterable[Run], manifests: Manifests) -> Iterator[Run]:
    linked = link_runs(runs, manifests.for_run, always=True)
    return (run for run, _ in linked if not isinstance(run, Conversation))


def _report_run(run: Run, manifests: Manifests) -> Iterator[str]:
    title = f"Run {run.span_id}" if run.root else "Run without a root"
    yield f"{click.style(title, bold=True)} in trace {run.trace_id}"
    facts = {
        "agent": shown(run.agent) if run.agent else "unnamed",
        "convention": run.convention,
        "manifest": _manifest(run, manifests),
        "outcome": "unknown" if run.duration_s is None else f"{_outcome(run)} after {run.duration_s:.2f} s",
        "input": shown(run.input or _ABSENT),
        "output": shown(run.output or (_ABSENT if run.gap("output") else "none")),
        "tokens": f"{_count(run.input_tokens)} in, {_count(run.output_tokens)} out" if _has_tokens(run) else _ABSENT,
        "cost": _cost(run),
        "calls": f"{len(run.model_calls):,} to models, {len(run.tool_calls):,} to tools",
    }
    if run.conversation_id or run.history or run.earlier_tool_calls:
        facts["history"] = _history(run)
    yield from (f"  {name:<11}{value}" for name, value in facts.items())
    yield ""
    yield from (f"  {line}" for line in tree_lines(run))
    for call in [call for call in run.tool_calls if call.span is None][:MAX_SPANS]:
        yield f"  Asked for, with no span: {tool_details(call)}"
    yield ""
    yield from _evidence(run)
    if notes := list(_obstacles(run)):
        yield ""
        yield from (f"  {click.style('!', fg='yellow')} {note}" for note in notes)


def _outcome(run: Run) -> str:
    return "paused for a person" if run.outcome == "ok" and run.paused else run.outcome


def _history(run: Run) -> str:
    earlier = f"{counted(len(run.history), 'message')} and {counted(len(run.earlier_tool_calls), 'tool call')}"
    where = f"in conversation {shown(run.conversation_id)}" if run.conversation_id else "with no conversation id"
    return f"{earlier} before it, {where}{'; it resumes a paused run' if run.resumes else ''}"


def _cost(run: Run) -> str:
    if run.estimated_cost_usd is None:
        return _ABSENT
    return f"${run.estimated_cost_usd:.6g}{'' if run.estimated_cost_usd == run.cost_usd else ' (estimated)'}"


def _manifest(run: Run, manifests: Manifests) -> str:
    manifest = manifests.for_run(run)
    if manifest is None:
        return f'none, so the run is not scored; add one with agent: {_quoted(run.agent or "")} or agent: "*"'
    place = "built-in" if manifest.file.path == DEFAULT_MANIFEST else shown(str(manifest.file.path), 500)
    return f"{place} (agent: {_quoted(manifest.agent)})"


def _obstacles(run: Run) -> Iterator[str]:
    if run.cause is Cause.TOO_LARGE:
        yield "The run is over the limit of 100,000 spans or 256 MiB, so every score is a skip."
    if run.root is None:
        yield (
            f"No root span arrived above these spans{_missing_parents(run.spans)}, so every score is a skip, given "
            "once --abandon-after has passed. Check that the agent ends its outermost span and flushes before it exits."
        )
        return
    if run.orphaned:
        yield (
            "The spans above this root did not all arrive. The service would wait for them until --abandon-after, and "
            f"`outcome` would skip. To score it at once, give the manifest root: {{name: {_quoted(run.root.name)}}}"
        )


def _evidence(run: Run) -> Iterator[str]:
    """Which facts are whole; then the others, grouped by what is wrong."""
    by_gap: dict[Gap, list[str]] = {}
    for fact, gap in run.gaps.items():
        by_gap.setdefault(gap, []).append(fact)
    yield f"  {'whole':<11}{', '.join(fact for fact in FACTS if not run.gap(fact)) or 'nothing'}"
    for gap, facts in by_gap.items():
        yield f"  {click.style('not whole', fg='yellow')}  {', '.join(facts)}: {gap.why}"
        yield f"  {'':<11}To fix: {gap.remedy}"


def _why_no_run(spans: list[Span], logs: list[LogRecord]) -> str:
    if not spans:
        return f"It has only log records ({len(logs):,}). Pass the file with its spans as well."
    names = list(dict.fromkeys(span.name for span in in_start_order(spans)))
    listed = ", ".join(map(_quoted, names[:5])) + (", …" if len(names) > 5 else "")
    why = f"None of its spans is a model call, a tool call or an agent invocation: {listed}"
    if scopes := sorted(unread_scopes(spans)):
        why += (
            f"\n  {click.style('!', fg='yellow')} It looks like an agent's trace, but no dialect reads the "
            f"instrumentation scope {', '.join(map(_quoted, scopes[:5]))}. docs/frameworks.md lists what is read."
        )
    return why


def _missing_parents(spans: Sequence[Span]) -> str:
    missing = sorted({span.parent_id for span in spans if span.parent_id} - {span.span_id for span in spans})
    return f" (missing: {', '.join(span_id.hex() for span_id in missing[:3])})" if missing else ""


def _has_tokens(run: Run) -> bool:
    return run.input_tokens is not None or run.output_tokens is not None


def _count(tokens: int | None) -> str:
    return "?" if tokens is None else f"{tokens:,}"


def _quoted(text: str) -> str:
    return shown(json.dumps(text, ensure_ascii=False), 300)
