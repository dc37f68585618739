"""Structured logs on standard error, which leaves standard output to results."""

import logging
import sys
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from runlore.util.redaction import redact


class _Printer:
    def msg(self, line: str) -> None:
        """A log on a full disk, or a closed pipe, must not end the loop that reports to it."""
        with suppress(OSError):
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    debug = info = warning = error = exception = critical = msg


def configure_logging(style: str, level: str) -> None:
    """Set up logging as `json` or `text`. Libraries' own logs take that form, from warnings up."""
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True, key="timestamp"),
        structlog.processors.format_exc_info,
        _redact,
    ]
    renderer: Processor = structlog.processors.JSONRenderer()
    if style != "json":
        renderer = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level.upper()),
        logger_factory=lambda *_: _Printer(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # It logs a traceback for each answer that it cannot parse, which is already a data gap.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


def _redact(_logger: Any, _method: str, event: EventDict) -> EventDict:
    """Redact every field, since exceptions quote URLs and headers that no collector has seen."""
    return {key: redact(value) if isinstance(value, str) else value for key, value in event.items()}
