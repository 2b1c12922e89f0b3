"""Read scripts. `[name]` starts one; `[name tx]` wraps it in a transaction.

A line is `ms rows [repeats] | SQL [!! code message]`; counts may be ranges, `?`, `?s` and `?t`
are values, `>` marks a statement run inside the one above, and an indent continues a line.
"""

import re
from dataclasses import dataclass, field


@dataclass
class Query:
    sql: str
    ms: float = 0.03
    rows: str = "0"
    repeats: str = "1"
    error: str = ""
    wait: float = 0  # seconds spent waiting for a lock
    inner: list["Query"] = field(default_factory=list)


def parse(text: str) -> dict[str, list[Query]]:
    scripts = {}
    for name, tx, body in re.findall(r"^\[(\w+)( tx)?\]\n((?:[^\[\n].*\n)*)", text, re.M):
        queries: list[Query] = []
        for line in re.sub(r"\n +", " ", body).splitlines():
            head, rest = line.split(" | ", 1)
            ms, rows, repeats, *_ = *head.lstrip(">").split(), "1"
            sql, _, error = rest.partition(" !! ")
            target = queries[-1].inner if line[0] == ">" else queries
            target.append(Query(sql, float(ms), rows, repeats, error))
        scripts[name] = [Query("BEGIN"), *queries, Query("COMMIT", 0.6)] if tx else queries
    return scripts
