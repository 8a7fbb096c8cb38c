"""Small runs and short answers for the tests of scorers."""

from support.telemetry import Trace


def run_calling(*calls, attributes=None, **flags):
    """A call is a tool's name, or (name, arguments), or (name, arguments, error)."""
    trace = Trace()
    root = trace.agent()
    trace.chat(root, {"gen_ai.response.finish_reasons": ["stop"]} | (attributes or {}))
    for call in calls:
        name, arguments, error = (*((call,) if isinstance(call, str) else call), None, None)[:3]
        trace.tool(name, root, arguments=arguments, error=error)
    run = trace.run()
    vars(run).update(flags)
    return run


def run_with_uncaptured_tools():
    return run_calling(attributes={"gen_ai.response.finish_reasons": ["tool_calls"]})


def brief(score):
    """`pass`, or the label and reason, as in `skip incomplete`."""
    return f"{score.label} {score.reason or ''}".strip()
