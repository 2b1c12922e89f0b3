"""Labelled event streams: logs in folders, and the simulated site."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from benchmarks.labels import Labels, read_labels
from benchmarks.saas.site import Site
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.event import Event
from monitor.sources.replay import read_batches


@dataclass(frozen=True)
class LabelledSite:
    name: str
    labels: Labels
    batches: Callable[[], Iterator[list[Event]]]

    def learning_for(self, days: int) -> "LabelledSite":
        """The same site, with its log beginning only this long before the evaluation."""
        start = (self.labels.evaluate_from - timedelta(days=days)).timestamp()

        def batches() -> Iterator[list[Event]]:
            return ([e for e in events if e.time >= start] for events in self.batches())

        return replace(self, name=f"{self.name}, {days} days to learn", batches=batches)


def sites_in(folder: Path) -> list[LabelledSite]:
    """Each folder, at or under this one, with a `labels.json` and a `postgresql.json*` log."""
    return [_from_folder(path.parent) for path in sorted(folder.rglob("labels.json"))]


def _from_folder(folder: Path) -> LabelledSite:
    labels = read_labels(folder / "labels.json")
    log = min(folder.glob("postgresql.json*"))

    def batches() -> Iterator[list[Event]]:
        reader = Reader(FormatSettings(timezone=labels.timezone), labels.site)
        yield from map(reader.read, read_batches(log))
        yield reader.finish()

    return LabelledSite(labels.site, labels, batches)


def simulated(site: Site) -> LabelledSite:
    logged = "" if site.slow_ms is None else f", over {site.slow_ms:g} ms only"
    return LabelledSite(f"saas {site.seed}{logged}", site.labels(), site.batches)
