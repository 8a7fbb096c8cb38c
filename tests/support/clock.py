"""A clock that moves only when a test moves it."""


class FakeClock:
    def __init__(self):
        self.elapsed, self.date_offset = 1000.0, 1_800_000_000.0

    def monotonic(self):
        return self.elapsed

    def time(self):
        return self.date_offset + self.elapsed

    def sleep(self, seconds):
        self.elapsed += seconds
