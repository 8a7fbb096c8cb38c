import pytest

import tracescore


@pytest.mark.parametrize("name", tracescore.__all__)
def test_it_can_be_imported(name):
    assert getattr(tracescore, name).__name__ == name
