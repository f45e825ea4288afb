"""The result of checking a store."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class DamagedStoreFile:
    """A file of ads that cannot be read."""

    file: str
    cause: str
    # The GlobalJobIds of the jobs whose ads it held.
    jobs: list[str]


@dataclass(frozen=True)
class Verification:
    """What `Store.verify` read, and what it found wrong."""

    jobs: int
    files: int = 0
    damaged: list[DamagedStoreFile] = field(default_factory=list)
    # Whether the damaged files were set aside, so that the rest can be used.
    repaired: bool = False
    # Their figures are stored, but their ads were in a file that a repair set aside.
    jobs_without_ads: int = 0
    # In the ads' folder, and no part of the store.
    unlisted_files: list[str] = field(default_factory=list)
