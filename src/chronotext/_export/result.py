"""What `export` returns."""

from dataclasses import dataclass
from pathlib import Path

from chronotext._utils.results import Result, Section


@dataclass(frozen=True, repr=False)
class Export(Result):
    """A folder that runs a model without chronotext."""

    output: str
    """The folder."""
    id: str
    """The id of the model."""
    files: list[str]
    """The names of the files that were written."""
    bytes: int
    """Their total size."""

    def sections(self) -> list[Section]:
        return [
            f"Wrote {', '.join(self.files)} to {self.output} ({self.bytes / 1e6:.1f} MB).",
            "With onnxruntime and tokenizers installed, try: "
            f"""echo '"some text"' | python {Path(self.output, "predict.py")}""",
        ]
