"""Plays the story: each scene is appended to a log file, and scanned as any other log would be."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path

import click

from monitor.demo.shop import DAY
from monitor.demo.story import QUIET_DAYS, SERVER, Scene, Story
from monitor.pipeline import Pipeline
from monitor.pipeline.scan import Scan
from monitor.pipeline.summary import describe_incidents
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert
from monitor.records.summary import Progress
from monitor.sources.settings import FileSource
from monitor.store import Changes, Store
from monitor.text.terminal import print_alert, wants_colour
from monitor.text.words import plural
from monitor.web.filters import brief

# Seconds to pause after each kind of output, on a terminal.
DAY_PAUSE, CAPTION_PAUSE, ALERT_PAUSE = 0.4, 0.5, 1.4


def say(text: str = "", *, bold: bool = False) -> None:
    click.secho(text, bold=bold, color=wants_colour(sys.stdout))


def narrate(when: float, caption: str) -> None:
    say(f"== {brief(when)}  {caption}", bold=True)


def append(log: Path, lines: Iterable[bytes]) -> None:
    with log.open("ab") as file:
        file.writelines(line + b"\n" for line in lines)


class Tour:
    def __init__(self, story: Story, log: Path) -> None:
        self._story = story
        self._log = log
        self._pipeline = Pipeline(DetectionSettings(), {}, history=True)
        self._scan = Scan(self._pipeline, FileSource(path=str(log), server=SERVER), saved={})
        self._incidents: dict[str, Alert] = {}
        self._judged: set[str] = set()
        self._shown_at = time.monotonic()

    def play(self) -> None:
        say("A simulated shop writes a PostgreSQL log, and txmon reads it with default settings.")
        say("Lines marked == tell you what is going on. txmon sees only the log.\n")
        narrate(self._story.start, "An ordinary week: two applications, a nightly job, an analyst.")
        say()
        for scene in self._story.scenes():
            if scene.caption is None:
                self._learn(scene)
            else:
                self._explain(scene.start, scene.caption, self.read(scene.lines))
        events = plural(self._progress().events, "event")
        say(f"{events} in all. {describe_incidents(list(self._incidents.values()))}", bold=True)

    def read(self, lines: list[bytes]) -> list[Alert]:
        """The latest alert of each incident in these lines, resolutions aside."""
        append(self._log, lines)
        said = [alert for alerts in self._scan.read([str(self._log)]) for alert in alerts]
        self._incidents |= self._pipeline.servers.take_updates()
        return list({alert.id: alert for alert in said if alert.status != "resolved"}.values())

    def save(self, directory: str) -> None:
        """As `scan --state` does, so that the daemon can go on from here."""
        state = self._pipeline.snapshot(everything=True) | self._scan.snapshot()
        with Store(directory, owner=True) as store:
            store.write(Changes(state, self._incidents, history=self._pipeline.take_history()))

    def _learn(self, scene: Scene) -> None:
        alerts = self.read(scene.lines)
        progress = self._progress()
        judged = [aspect.name for aspect in progress.aspects if aspect.progress >= 1]
        news = ", ".join(name for name in judged if name not in self._judged)
        self._judged.update(judged)

        day = int(scene.start - self._story.start) // DAY + 1
        line = f"  day {day} {progress.events:>7,} events"
        say(f"{line}  now judging {news}" if news else line)
        for alert in alerts:
            say(f"{'':{len(line)}}  {alert.severity}: {alert.title}")
        self._pause(DAY_PAUSE)
        if day == QUIET_DAYS:
            unjudged = ", ".join(it.name for it in progress.aspects if it.progress < 1)
            say(f"  Still learning: {unjudged}.\n" if unjudged else "  Learning has finished.\n")

    def _explain(self, when: float, caption: str, alerts: list[Alert]) -> None:
        narrate(when, caption)
        say()
        self._pause(CAPTION_PAUSE)
        for alert in alerts:
            print_alert(alert, sys.stdout)
        if not alerts:
            say("  txmon said nothing.\n")
        self._pause(ALERT_PAUSE)

    def _progress(self) -> Progress:
        return self._pipeline.servers[SERVER].detector.progress()

    def _pause(self, seconds: float) -> None:
        """The work done since the last pause counts towards this one."""
        if sys.stdout.isatty():
            time.sleep(max(0, self._shown_at + seconds - time.monotonic()))
        self._shown_at = time.monotonic()
