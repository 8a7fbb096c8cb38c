"""Who may read the page and the API."""

import base64

from pydantic import SecretStr

from tracescore.common.web_server import has_bearer_token

CHALLENGE = {"WWW-Authenticate": 'Basic realm="tracescore"'}
"""Makes a browser ask for the token. It keeps the answer to one port, which it would not do with a cookie."""


def is_allowed(authorization: str, token: SecretStr | None) -> bool:
    """The token comes as a bearer token, or as the password of any user."""
    scheme, _, credentials = authorization.partition(" ")
    if token and scheme.lower() == "basic":
        try:
            password = base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            return False
        return has_bearer_token(f"Bearer {password}", token)
    return has_bearer_token(authorization, token)
