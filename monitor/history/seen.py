"""The names that a log has shown, against which `txmon check` reviews the policies."""

from collections import defaultdict
from collections.abc import Iterable

from monitor.history.rows import decode_actions
from monitor.policies.actions import Action, actions_of
from monitor.policies.matchers import CONNECTION_FIELDS
from monitor.records.event import Event
from monitor.store import Store


class SeenValues:
    def __init__(self) -> None:
        self.values: defaultdict[str, set[str]] = defaultdict(set)  # by field
        self.has_rows: bool | None = None

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            for field in CONNECTION_FIELDS:
                self.values[field].add(getattr(event, field) or "")
            self._add_actions(actions_of(event))
            self.has_rows = self.has_rows or event.rows is not None

    def add_history(self, store: Store) -> None:
        with store.reading() as database:
            for field in CONNECTION_FIELDS:
                for (value,) in database.execute(f"SELECT DISTINCT {field} FROM origins"):
                    self.values[field].add(value or "")
            for (actions,) in database.execute("SELECT DISTINCT actions FROM shapes"):
                self._add_actions(decode_actions(actions))

    def _add_actions(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self.values["operation"].update(action.operations)
            self.values["table"].update(filter(None, [action.table]))
