from chronotext._base.results import Result
from chronotext._cli.reading import DataArgument, ReadingFlags


def inspect(data: DataArgument, reading: ReadingFlags) -> Result:
    """Show how a file is read: its columns, labels and dates, and the rows that lack one."""
    from chronotext._corpus.read import read_corpus
    from chronotext._studies.inspect import inspect_corpus

    return inspect_corpus(read_corpus(data, reading.to_reading()))
