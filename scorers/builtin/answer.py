"""`answer`: did the model's last reply say anything to the user?"""

import re
from collections.abc import Set

from pydantic import Field

from tracescore.core.conventions import reader
from tracescore.core.conventions.payloads import first, mapping, objects
from tracescore.core.run import Run
from tracescore.core.run.empty_reply import ended_on_nothing
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.builtin.tools import Globs
from tracescore.scorers.wording import skip_for

# The markup of models' chat templates, which their server should have turned into a call.
_CALL_MARKUP = re.compile(
    r"""<(?:tool_calls?|function_calls?|tool_use|TOOLCALL)>(?=\s*+[{\[<]|\s*+\w++\s*+[({<])
      | <function=(?=\w) | <invoke\ name=(?=")
      | \[TOOL_CALLS\](?=\s*+[\[\w]) | <\|python_tag\|> | <\|tool_calls?(?:_begin|_section_begin)?\|>
      | <\uff5ctool\u2581call | \bto=functions\.(?=\w)
    """,
    re.VERBOSE,
)
_QUOTED_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*+`", re.DOTALL)
_FUNCTION_CALL = re.compile(
    r"\[?(?:print\()?(?:functions\.|default_api\.)?([\w.-]++)\((?:\)+\]?\Z|\s*+(?:\w++\s*+=|[{'\"]))"
)
_NAME_KEYS, _ARGUMENT_KEYS = ("name", "tool", "tool_name", "action"), ("arguments", "parameters", "args", "input")


class Answer(Scorer):
    """Fails a run whose last reply is empty, or is a tool call written as text."""

    ignore: Globs = Field((), description="Tools that deliver the answer, so that the model may then say nothing.")

    def score(self, run: Run) -> Verdict:
        if gap := run.gap("output"):
            return skip_for(gap)
        if run.output is None:
            return self._without_answer(run)
        if not _is_call_as_text(run, run.output):
            return Verdict.passed("the run ended with an answer")
        if _goes_on_after_last_reply(run):
            return Verdict.skipped("the run ended on a tool call", reason="no_last_reply")
        if gap := run.gap("tool_calls"):
            return skip_for(gap)
        return Verdict.failed("the last reply is a tool call written as text", reason="tool_call_as_text")

    def _without_answer(self, run: Run) -> Verdict:
        if run.paused or run.outcome == "error" or not ended_on_nothing(run) or _goes_on_after_last_reply(run):
            why = "the run ended on a tool call, a hand-off, a pause or an error"
            return Verdict.skipped(why, reason="no_last_reply")
        if gap := run.gap("tool_calls"):
            return skip_for(gap)
        if run.tool_calls and is_one_of(run.tool_calls[-1], self.ignore):
            return Verdict.skipped("a tool delivered the answer", reason="no_last_reply")
        return Verdict.failed("the model's last reply is empty", reason="empty_answer")


def _goes_on_after_last_reply(run: Run) -> bool:
    """Some frameworks have the model write calls as text, and run those."""
    last = run.ending.last_model
    steps = [call.span for call in run.tool_calls] + [span for span in run.spans if reader(span).is_handoff(span)]
    return last is not None and any(span and span.start_ns > last.start_ns for span in steps)


def _is_call_as_text(run: Run, answer: str) -> bool:
    if _CALL_MARKUP.search(answer) and (markup := _CALL_MARKUP.search(_QUOTED_CODE.sub("", answer))):
        # Whoever wrote that markup to the model may well have asked for it.
        return markup[0] not in f"{run.input}{run.instructions}"
    names = _names_called(_last_block(answer))
    # Structured output may have a name and arguments too, so the name must be that of one of the agent's tools.
    return bool(names) and not names.isdisjoint([*run.tool_definitions, *(call.name for call in run.tool_calls)])


def _last_block(answer: str) -> str:
    """The block of JSON that it ends with, as in "Let me check." and a call; otherwise all of it."""
    before, fence, block = answer.removesuffix("```").rpartition("```")
    language, _, code = block.partition("\n")
    is_meant_to_run = language in ("json", "tool_code", "tool_call") or not before
    return code.strip() if fence and is_meant_to_run and answer.endswith("```") else answer


def _names_called(text: str) -> Set[str]:
    """If the whole text is a call, as code or as JSON."""
    if text.endswith((")", ")]")) and (call := _FUNCTION_CALL.match(text)):
        return {call[1]}
    items = objects(text) if text.startswith(("{", "[")) else []
    calls = [call for item in items for call in objects(item.get("tool_calls")) or [item]]
    functions = [mapping(call.get("function")) or call for call in calls]
    names = (first(each, *_NAME_KEYS) for each in functions if first(each, *_ARGUMENT_KEYS) is not None)
    return {name for name in names if isinstance(name, str)}
