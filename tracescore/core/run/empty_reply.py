"""Whether a model really replied with nothing."""

from tracescore.core.conventions import reader
from tracescore.core.conventions.empty_replies import holds_nothing
from tracescore.core.run.facts import Facts


def ended_on_nothing(run: Facts) -> bool:
    """Whether the last reply was empty. False wherever it may only not have been captured."""
    call = next((call for call in reversed(run.model_calls) if call.span is run.ending.last_model), None)
    if call is None:
        return False
    if any(message.text and message.text.strip() for message in run.transcript.received(call.span) or ()):
        return False
    layers = run.transcript.layers(call.span)
    # A stream that its reader left early has neither a finish reason nor a count.
    ended = call.finish_reason is not None or call.output_tokens is not None
    if call.error or call.stopped_for_tools or not ended or any(span.is_truncated for span in layers):
        return False
    # With content off, some instrumentations still record messages, without their text.
    if not any(message.text for message in run.transcript.sent(call.span) or ()):
        return False
    records = [
        record
        for span in layers
        for record in reader(span).recorded_replies(span, [log for log in run.logs if log.span_id == span.span_id])
        if record not in (None, "[]", [])
    ]
    return bool(records) and all(map(holds_nothing, records))
