"""A sample of a source, for `txmon check`. It moves no bookmark and joins no group."""

from contextlib import closing
from itertools import islice

from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.discovery import FileFinder
from monitor.sources.replay import read_batches
from monitor.sources.settings import CloudWatchSource, FileSource, KafkaSource

FILE_BATCHES = 16


def sample_source(settings: FileSource | KafkaSource | CloudWatchSource) -> list[list[Batch]]:
    """The batches of each of some streams."""
    if isinstance(settings, CloudWatchSource):
        from monitor.sources.cloudwatch.sample import sample_cloudwatch  # needs an extra

        return sample_cloudwatch(settings)
    if isinstance(settings, KafkaSource):
        from monitor.sources.kafka.sample import sample_kafka  # slow to import

        return sample_kafka(settings)
    return sample_file(settings)


def sample_file(settings: FileSource) -> list[list[Batch]]:
    """The start of the newest file that holds anything, since a header may be needed."""
    finder = FileFinder(settings.path)
    files = [found for found in finder.find() if found.head]
    if finder.problem:
        raise TxmonError(finder.problem)
    if not files:
        return []
    with closing(read_batches(files[-1].path)) as batches:
        return [list(islice(batches, FILE_BATCHES))]
