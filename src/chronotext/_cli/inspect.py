from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.results import Result


def inspect(data: DataArgument, reading: ReadingFlags) -> Result:
    """Show how a file is read: its columns, labels and dates, and the rows that lack one."""
    from chronotext._analysis.inspect import inspect_corpus
    from chronotext._io.read import read_corpus

    return inspect_corpus(read_corpus(data, reading.to_reading()))
