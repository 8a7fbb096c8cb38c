"""The sample agent's instructions and tools, which are the same in every framework."""

MODEL = "gpt-4o-mini"
INSTRUCTIONS = "You look after services. Ask for approval before you restart one."


def get_status(service: str) -> str:
    """Tell whether a service is healthy."""
    return f"{service} is degraded"


def request_approval(action: str) -> str:
    """Ask the engineer on call to approve an action."""
    return f"approved: {action}"


def restart_service(service: str) -> str:
    """Restart a service."""
    return f"{service} was restarted"


TOOLS = [get_status, request_approval, restart_service]
