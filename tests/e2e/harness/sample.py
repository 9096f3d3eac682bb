"""The option `--sample K/N`. The N parts together are the whole."""

import zlib
from typing import NamedTuple


class Sample(NamedTuple):
    index: int
    """Counts from 0."""
    size: int

    @classmethod
    def parse(cls, text):
        part, size = map(int, text.split("/"))
        if not 1 <= part <= size:
            raise ValueError(text)
        return cls(part - 1, size)

    def takes(self, name):
        """Goes by the name alone, so that a part is the same on each Spark and storage."""
        return zlib.crc32(name.encode()) % self.size == self.index
