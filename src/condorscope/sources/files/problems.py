"""What a reader reports of the parts of a file that it had to leave out."""

from dataclasses import dataclass

# Of one ad, event or line. Real ones have some thousand bytes.
LARGEST_RECORD = 16 << 20

TOO_LARGE = "the record that starts here is larger than 16 MiB; it is left out"


@dataclass(frozen=True)
class FileProblem:
    """Something that could not be read, at a line of a file."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"
