"""Note what each incident or benign change did, and turn that into its label."""

from dataclasses import dataclass, field
from datetime import UTC, datetime


def iso(moment: float) -> str:
    return datetime.fromtimestamp(int(moment), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Label:
    kind: str
    difficulty: str  # or "benign"
    description: str
    marks: list[tuple[float, float, str, str, str]] = field(default_factory=list)

    def as_json(self, name: str) -> dict:
        windows: list[list[float]] = []
        for start, end, *_ in sorted(self.marks):
            if not windows or start > windows[-1][1] + 2700:  # a long gap starts a new window
                windows.append([start, end])
            windows[-1][1] = max(end, windows[-1][1])
        _, _, users, clients, events = zip(*self.marks, strict=True)
        label = {"id": name, "kind": self.kind, "description": self.description}
        label["windows"] = [[iso(start), iso(end + 1)] for start, end in windows]
        label |= {"users": sorted(set(users)), "clients": sorted(set(clients))}
        if self.difficulty != "benign":
            label |= {"difficulty": self.difficulty, "statements": events.count("statement")}
            label["failed_logins"] = events.count("refusal")
        return label
