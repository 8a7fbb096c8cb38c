"""Finding a service's ledger from the command line."""

import os
from pathlib import Path

from tracescore.core.clock import Clock
from tracescore.core.ledger import Ledger
from tracescore.service.settings import load_settings


def open_ledger(config: Path | None, data_dir: str | None, clock: Clock) -> Ledger:
    return Ledger.existing(load_settings(config, {"data_dir": data_dir}, os.environ).ledger, clock)
