"""Logs as a JSON object a line, on standard error, with secrets struck out."""

import json
import logging
import re
from datetime import UTC, datetime

from ..models.store.access.tokens import PREFIX

_SECRETS = re.compile(
    rf"(?<={PREFIX})[\w-]{{20,}}|(?<=://)[^\s/\"]*(?=@)|(?<=password=)[^\s&\"\\]+"
)


class JsonFormatter(logging.Formatter):
    """Adds the record's `fields`, given as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(
            {k: _SECRETS.sub("***", v) if isinstance(v, str) else v for k, v in entry.items()}
        )


def configure_logs(level: str = "info") -> None:
    """Libraries log only warnings: at lower levels some show the addresses that they call."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    own_level = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(own_level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("sparsight").setLevel(own_level)
    logging.captureWarnings(True)
