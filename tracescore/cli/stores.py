"""Finding a service's ledger from the command line."""

import os
from pathlib import Path

from tracescore.common.clock import Clock
from tracescore.service.settings import load_settings
from tracescore.store.ledger import Ledger


def open_ledger(config: Path | None, data_dir: str | None, clock: Clock) -> Ledger:
    return Ledger.existing(load_settings(config, {"data_dir": data_dir}, os.environ).ledger, clock)
