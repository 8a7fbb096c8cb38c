import threading
from contextlib import ExitStack

from tracescore.scorers.engine.slots import Slots


def test_the_last_slot_is_kept_for_a_measurement_that_has_none():
    slots, served = Slots(), []

    def wait_for_slot(name):
        with slots.hold(name):
            served.append(name)

    greedy, quick = (threading.Thread(target=wait_for_slot, args=[name], daemon=True) for name in ("b", "quick"))
    with ExitStack() as held:
        for name in "aaabb":
            held.enter_context(slots.hold(name))
        greedy.start()
        quick.start()
        quick.join(30)
        assert served == ["quick"]
    greedy.join(30)
    assert served == ["quick", "b"]
