"""`genai_fitness`: does a run carry the telemetry that the other scorers need?"""

from tracescore.core.calls import ToolCall
from tracescore.core.conventions import FULLSEND
from tracescore.core.otlp.span import Role
from tracescore.core.run import Run
from tracescore.core.run.gaps import MISSING_SPANS, RAISE_COUNT_LIMIT
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.builtin.fullsend_skips import never_started
from tracescore.scorers.wording import skip_for

_ADVICE = {
    "whole_spans": f"the agent's SDK dropped attributes or events, so {RAISE_COUNT_LIMIT}",
    "identity": "give the agent a name, which is recorded as gen_ai.agent.name",
    "model": "instrument the model client, so that each call records gen_ai.request.model",
    "usage": "record gen_ai.usage.input_tokens and output_tokens (a streamed OpenAI call needs include_usage)",
    "tool_names": "record gen_ai.tool.name on each tool span",
    "tool_spans": "instrument the tools, so that each call that the model asks for has an execute_tool span",
}
_DIALECT_ADVICE = {
    "openinference": {
        "identity": "give the agent or graph a name, which is recorded as agent.name",
        "model": "instrument the model client, so that each call records llm.model_name",
        "usage": "record llm.token_count.prompt and completion (a streamed OpenAI call needs include_usage)",
        "tool_names": "record tool.name on each TOOL span",
        "tool_spans": "instrument the tools, so that each call that the model asks for has a TOOL span",
    },
    "vercel": {
        "identity": "set functionId in the call's telemetry settings",
        "tool_spans": "give each tool an execute function, so that the SDK records its calls",
    },
}


class GenAIFitness(Scorer):
    """Six checks on a run's telemetry, in any dialect. The value is the share that hold."""

    def score(self, run: Run) -> Verdict:
        if run.dialect is FULLSEND and (skip := never_started(run)):
            return skip
        if run.incomplete:
            return skip_for(MISSING_SPANS)
        checks = {
            "whole_spans": not any(span.is_truncated for span in run.spans if span.convention) and not run.gap("spans"),
            "identity": (run.agent or "unknown").casefold() != "unknown",
            "model": _names_its_models(run),
            "usage": _has_usage(run),
            "tool_names": all(call.name for call in run.tool_calls),
            "tool_spans": not run.gap("tool_calls") and not any(map(_lacks_a_span, run.tool_calls)),
        }
        facts = ", ".join(f"{name}={'pass' if holds else 'fail'}" for name, holds in checks.items())
        missing = [name for name, holds in checks.items() if not holds]
        if not missing:
            return Verdict.passed(facts)
        advice = _ADVICE | _DIALECT_ADVICE.get(run.convention, {})
        if gap := run.gap("tool_calls"):
            advice["tool_spans"] = f"{gap.why}, so {gap.remedy}"
        return Verdict.failed(
            f"missing: {', '.join(missing)}; {facts}; to fix: {'; '.join(advice[name] for name in missing)}",
            value=(len(checks) - len(missing)) / len(checks),
            reason="dropped_attributes" if missing[0] == "whole_spans" else f"no_{missing[0]}",
        )


def _lacks_a_span(call: ToolCall) -> bool:
    return call.span is None and call.ran is not False and not call.by_provider


def _names_its_models(run: Run) -> bool:
    if not run.model_calls:
        return any(span.text("gen_ai.request.model") for span in run.with_role(Role.AGENT))
    # Some instrumentations learn the model only from the response.
    return all(call.model or call.error for call in run.model_calls)


def _has_usage(run: Run) -> bool:
    if not run.model_calls:
        return None not in (run.input_tokens, run.output_tokens)
    return all(call.error or None not in (call.input_tokens, call.output_tokens) for call in run.model_calls)
