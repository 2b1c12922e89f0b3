"""`txmon scan --state` on logs that real servers wrote, beside merely decoding them."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import yaml

from benchmarks.markdown import print_table
from benchmarks.peers.decoders import json_loads
from benchmarks.speed.meter import call_once, count_lines, in_turns, scan_once
from benchmarks.speed.reading import unpack

EXAMPLE_POLICIES = Path(__file__).parents[2] / "config" / "policies.yml"
TENTH_POLICY = {"name": "no-deleted-orders", "match": {"table": "orders", "operation": "DELETE"}}
HEADINGS = ("Log", "Records", "`json.loads`, s", "`scan`, s", "Ratio", "Ten policies add")


def against_decoding(sites: Sequence[Path], scratch: Path) -> None:
    policies = [*yaml.safe_load(EXAMPLE_POLICIES.read_text())["policies"], TENTH_POLICY]
    (config := scratch / "policies.yml").write_text(json.dumps({"policies": policies}))

    def rows() -> Iterator[tuple[str, ...]]:
        for site in sites:
            log = unpack(site / "postgresql.json.zst", scratch)
            decoding, scanning, with_policies = in_turns(
                partial(call_once, partial(json_loads, log)),
                partial(scan_once, log),
                partial(scan_once, log, "--config", config),
            )
            added = with_policies / scanning - 1
            figures = (f"{it:.2f}" for it in (decoding, scanning, scanning / decoding))
            yield site.name, f"{count_lines(log):,}", *figures, f"{added:.0%}"

    print_table(HEADINGS, rows())
