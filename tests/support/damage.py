"""What SDKs, settings and networks do to telemetry. Each function changes a list of spans in place."""

import re

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tracescore.core.conventions.tool_results import reports_error
from tracescore.core.otlp.span import Role

CONTENT = re.compile(
    r"messages|prompt$|prompt\.\d|completion$|completion\.\d|instructions|^(input|output)\.value|^final_result|^events$"
    r"|call\.(arguments|result)|entity\.(input|output)|llm_request|llm_response|tool_call_args|tool_response"
    r"|ai\.response\.(text|toolCalls|object)|toolCall\.(args|result|input|output)|crew_tasks"
    r"|observation\.(in|out)put|span(In|Out)puts"
    r"|^mastra\.\w+\.(input|output)$|^llm\.\w+\.(choices|content|system)$|^full_command"
)


def limit_attributes(spans, run, random):
    """SDKs keep the first few or the last few, and count the rest."""
    limit, keep_first = random.choice([2, 4, 6, 8, 12, 16, 24, 40]), random.random() < 0.5
    for span in spans:
        excess = max(len(span.attributes) - limit, 0)
        span.dropped_attributes_count += excess
        del span.attributes[slice(limit, None) if keep_first else slice(excess)]


def drop_attributes(spans, run, random):
    for span in random.sample(spans, random.randint(1, min(3, len(spans)))):
        for index in reversed(range(len(span.attributes))):
            if random.random() < 0.4:
                span.dropped_attributes_count += 1
                del span.attributes[index]


def limit_events(spans, run, random):
    limit, keep_first = random.randint(0, 3), random.random() < 0.5
    for span in spans:
        excess = max(len(span.events) - limit, 0)
        span.dropped_events_count += excess
        del span.events[slice(limit, None) if keep_first else slice(excess)]


def cut_values(spans, run, random):
    limit = random.choice([64, 100, 200, 400, 1000])
    for holder in [*spans, *(event for span in spans for event in span.events)]:
        for pair in holder.attributes:
            if len(pair.value.string_value) > limit:
                pair.value.string_value = pair.value.string_value[:limit]


def remove_content(spans, run, random):
    for span in spans:
        kept = [pair for pair in span.attributes if "token" in pair.key or not CONTENT.search(pair.key)]
        errors = [event for event in span.events if event.name == "exception"]
        del span.attributes[:], span.events[:]
        span.attributes.extend(kept)
        span.events.extend(errors)


def remove_a_parent(spans, run, random):
    """Its children are the sign."""
    parent_ids = {span.parent_id for span in run.spans if not span.is_local_root}
    _remove_one(spans, parent_ids - {run.root.span_id}, random)


def remove_a_tool_span(spans, run, random):
    """The model's request is the sign."""
    replies = (run.content(call.span).received or () for call in run.model_calls)
    asked = {request.name for reply in replies for message in reply for request in message.tool_requests}
    parent_ids = {span.parent_id for span in run.spans}
    calls = [call for call in run.tool_calls if call.span and call.name in asked and not _error_is_hidden(call, run)]
    _remove_one(spans, {call.span.span_id for call in calls} - parent_ids, random)


def _error_is_hidden(call, run):
    """Whether the model's recorded input has the failed call's result, with no sign that it failed."""
    inputs = (message for span in run.own_models for message in run.content(span).sent or ())
    results = [result for message in inputs for result in message.tool_results if result.call_id == call.call_id]
    return call.error and results and not any(result.failed or reports_error(result.content) for result in results)


def remove_a_model_span(spans, run, random):
    """The last input, which repeats its reply, is the sign."""
    models = run.own_models
    sent = (run.content(models[-1]).sent or ()) if len(models) > 2 else ()
    repeated = {request.call_id for message in sent for request in message.tool_requests} - {None}
    repeated &= {call.call_id for call in run.tool_calls}
    replies = {
        span: run.content(span).received or () for span in models[1:-1] if run.tree.above[span] is run.tree.owner(span)
    }
    ids = {
        s.span_id for s, reply in replies.items() if any(r.call_id in repeated for m in reply for r in m.tool_requests)
    }
    _remove_one(spans, ids, random)


def remove_all_but_the_root(spans, run, random):
    if run.root.role is Role.AGENT:
        spans[:] = [span for span in spans if span.span_id == run.root.span_id]


DAMAGES = [
    *(limit_attributes, drop_attributes, limit_events, cut_values, remove_content),
    *(remove_a_parent, remove_a_tool_span, remove_a_model_span, remove_all_but_the_root),
]


def damaged(records, run, damage, random):
    """The records of `run`'s trace after the damage. Log records are content, and go with it."""
    origins = {Span.FromString(encoded).span_id: origin for origin, encoded in records if not origin.is_log}
    spans = [Span.FromString(encoded) for origin, encoded in records if not origin.is_log]
    damage(spans, run, random)
    logs = [record for record in records if record[0].is_log and damage is not remove_content]
    return [(origins[span.span_id], span.SerializeToString()) for span in spans] + logs


def _remove_one(spans, ids, random):
    if ids:
        lost = random.choice(sorted(ids))
        spans[:] = [span for span in spans if span.span_id != lost]
