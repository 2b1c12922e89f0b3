"""A sample of each log group, for `txmon check`."""

from monitor.records.batch import Batch
from monitor.records.units import DAY
from monitor.sources.cloudwatch.client import LogsClient
from monitor.sources.cloudwatch.group import batch_of
from monitor.sources.settings import CloudWatchSource

MAX_GROUPS = 32
PERIODS = (600, DAY, 14 * DAY)  # seconds: recent events say most about today's settings


def sample_cloudwatch(settings: CloudWatchSource) -> list[list[Batch]]:
    client = LogsClient(settings)
    samples = []
    for group in client.log_groups()[:MAX_GROUPS]:
        now = client.now()
        pages = (page for age in PERIODS for page in client.events(group.name, now - age, now + 1))
        if events := next(filter(None, pages), None):
            samples.append([batch_of(group.name, sorted(events))])
    return samples
