"""A damaged database."""

from contextlib import closing

import pytest

from support.pipeline import Pipeline
from support.telemetry import fullsend_trace
from tracescore.common.errors import UserError


@pytest.mark.parametrize("name", ["buffer.db", "ledger.db"])
@pytest.mark.parametrize("intact_bytes", [0, 100, 4096])
def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path, name, intact_bytes):
    with closing(Pipeline(tmp_path)) as service:
        service.send(fullsend_trace())
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(damaged := content[:intact_bytes].ljust(len(content), b"\xff"))

    with pytest.raises(UserError, match=f"{name} is damaged .* restore it from a backup"):
        Pipeline(tmp_path).wait(5)
    assert (tmp_path / name).read_bytes() == damaged
