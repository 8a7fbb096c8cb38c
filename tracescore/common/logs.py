"""Logs go to standard error: readable on a terminal, JSON anywhere else."""

import logging
import os
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor

from tracescore.common.text import printable


def configure_logging(level: str | None = None) -> None:
    name = (level or os.environ.get("TRACESCORE_LOG_LEVEL", "info")).upper()
    common: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso", utc=True)]
    # Tracebacks are formatted without local variables, which may hold secrets or a run's content.
    rendering: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        rendering = [
            _escape_control_characters,
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback),
        ]
    structlog.configure(
        processors=[*common, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping().get(name, logging.INFO)),
        logger_factory=lambda *_: _StandardError(),
    )
    # Libraries log through the standard module, and at lower levels they print URLs and headers.
    handler = logging.StreamHandler()
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=common, processors=[strip, *rendering]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


class _StandardError:
    def msg(self, message: str) -> None:
        # If the log's own disk is full, logging that must not raise.
        with suppress(OSError):
            sys.stderr.write(f"{message}\n")

    debug = info = warning = error = critical = msg


def _escape_control_characters(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}
