"""Signs that a model was shown an image, a recording or a file, none of which is read as text."""

import re

# The encoded bytes are searched, which finds a part in JSON, in JSON inside JSON and in structured attributes alike.
_MEDIA = re.compile(
    rb"type\W{1,12}(?:input_)?(?:image|audio|video|file|document|blob|uri|binary|media)"
    rb"(?:[_-](?:url|file|data))?\b(?! \w)"
    rb"|(?:inline|file)(?:_d|D)ata\W{1,6}(?:data|mime|file|display)"
    rb"|\"(?:image|document|video)\\{0,4}\": ?\{"  # Bedrock
    rb"|;base64,"
)


def shows_media(encoded: bytes) -> bool:
    """Errs towards yes."""
    return _MEDIA.search(encoded) is not None
