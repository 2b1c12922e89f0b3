"""Score txmon, with default settings, on the labelled logs in FOLDERS and on the simulated site."""

from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.detection import parts, report
from benchmarks.detection.sites import LabelledSite, simulated, sites_in
from benchmarks.detection.spliced import spliced
from benchmarks.detection.trial import replay
from benchmarks.markdown import print_table
from benchmarks.saas.site import Site
from benchmarks.scoring import Score, score
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings

SHORT_LEARNING_DAYS = 2
SLOW_MS = 250
COMPARISON_RATE = 1.0  # a comparison passes over the events many times


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", "seeds", default=[Site.seed], multiple=True, help="May be repeated.")
@click.option("--rate", type=float, help="Of the simulated site.  [default: 10, or 1 to compare]")
@click.option("--only", default="", help="Run only the sites whose name contains this.")
@click.option("--details", is_flag=True, help="List each miss and each unwanted alert.")
@click.option(
    "--compare",
    type=click.Choice(["parts", "peers"]),
    help="Leave out the model's parts in turn, or run other detectors too.",
)
def main(
    folders: list[Path],
    seeds: list[int],
    rate: float | None,
    only: str,
    details: bool,
    compare: str | None,
) -> None:
    rate = rate or (COMPARISON_RATE if compare else Site.rate)
    sites = [site for folder in folders for site in sites_in(folder)]
    if not compare:
        sites += [spliced(site) for site in sites if not site.labels.incidents]
        sites += [
            site.learning_for(SHORT_LEARNING_DAYS)
            for site in sites
            if site.labels.incidents and "," not in site.name
        ]
    if compare != "parts":
        sites += [simulated(Site(seed, rate)) for seed in seeds]
    if not compare:
        sites += [simulated(Site(seed, rate, slow_ms=SLOW_MS)) for seed in seeds]
    sites = [site for site in sites if only in site.name]
    if not sites:
        raise click.UsageError(f"No site's name contains {only!r}.")

    if compare == "peers":
        from benchmarks.detection import peers  # only this needs the `bench` extra

        peers.compare(sites)
    elif compare == "parts":
        parts.compare(sites)
    else:
        _score_txmon(sites, details)


def _score_txmon(sites: list[LabelledSite], details: bool) -> None:
    scores: dict[str, Score] = {}

    def rows() -> Iterator[tuple[object, ...]]:
        for site in sites:
            alerts = replay(Detector(site.labels.site, DetectionSettings()), site.batches())
            scores[site.name] = score(alerts, site.labels)
            yield site.name, *report.cells(scores[site.name])

    print_table(("Site", *report.HEADINGS), rows())
    for name, result in scores.items():
        (report.print_details if details else report.print_misses)(name, result)


if __name__ == "__main__":
    main()
