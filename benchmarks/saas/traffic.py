"""A service's ordinary statements, drawn ten minutes at a time in whole arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from benchmarks.saas.calendar import MINUTE, is_workday, local
from benchmarks.saas.pools import Pool
from benchmarks.saas.repertoire import Query, Request
from benchmarks.saas.schema import DATABASE, SERVER, Tenant
from benchmarks.saas.statements import summarise
from monitor.records.event import Event

SLICE = 10 * MINUTE
STALL_CHANCE = 0.01  # of waiting for a lock, the disk or a busy core
TIMEOUT_MS = 30_000
ERROR_CHANCES = {"INSERT": ("constraint", 0.002), "UPDATE": ("deadlock", 0.0001)}

Rhythm = Callable[[float], float]  # the load at a moment, about 1 on average


def steady(moment: float) -> float:
    return 1.0


def customers(moment: float) -> float:
    clock = local(moment)
    daytime = math.exp(-(((clock.hour + clock.minute / 60 - 13.5) / 4.5) ** 2))
    return 0.25 + daytime * (2.9 if is_workday(clock) else 0.7)


def office(moment: float) -> float:
    clock = local(moment)
    return 3.4 if is_workday(clock) and 8 <= clock.hour < 18 else 0.0


@dataclass(frozen=True)
class Service:
    share: float  # of the site's statements
    rhythm: Rhythm
    requests: Sequence[Request]
    pool: Pool


class Traffic:
    """One service's statements."""

    def __init__(self, service: Service, tenants: Sequence[Tenant], seed: int) -> None:
        self._service = service
        self._tenants = tenants
        self._random = np.random.default_rng(seed)
        self._queries = [query for request in service.requests for query in request.queries]
        self._lengths = np.array([len(request.queries) for request in service.requests])
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._sizes = np.array([tenant.size for tenant in tenants])
        self._ms = np.array([query.ms for query in self._queries])
        self._rows = np.array([query.rows or 0 for query in self._queries])
        self._limits = np.array([query.limit for query in self._queries])
        self._by_tenant = np.array(["@" in query.sql for query in self._queries])
        failures = [_failure(query) for query in self._queries]
        self._errors = np.array([error for error, _ in failures], dtype=object)
        self._error_chances = np.array([chance for _, chance in failures])
        # Operation, tables, shape and analysis, for each query and tenant, filled in on first use.
        self._summaries = np.empty((4, len(self._queries), len(tenants)), dtype=object)
        self._summarised = np.zeros(self._summaries.shape[1:], dtype=bool)

    def draw(self, start: float, site_rate: float) -> list[Event]:
        """The statements of the requests that begin in this slice, in no order."""
        service, random = self._service, self._random
        mix = _shares([r.weight * (r.since <= start < r.until) for r in service.requests])
        tenancy = _shares([t.size * (t.since <= start < t.until - SLICE) for t in self._tenants])
        rate = site_rate * service.share * service.rhythm(start) * random.lognormal(0, 0.12)
        count = random.poisson(rate * SLICE / (mix @ self._lengths))
        requests = random.choice(len(mix), count, p=mix)
        began = np.sort(random.uniform(start, start + SLICE, count))

        # From here on there is an element for each statement.
        lengths = self._lengths[requests]
        firsts = np.repeat(np.cumsum(lengths) - lengths, lengths)
        queries = np.repeat(self._firsts[requests], lengths) + np.arange(len(firsts)) - firsts
        tenants = np.repeat(random.choice(len(tenancy), count, p=tenancy), lengths)
        connections = np.repeat(service.pool.pick(began, random), lengths)
        durations, rows = self._costs(queries, tenants)
        spent = (durations + 1) / 1000
        elapsed = np.cumsum(spent)
        times = np.repeat(began, lengths) + elapsed - (elapsed - spent)[firsts]
        failed = random.random(len(queries)) < self._error_chances[queries]
        *described, analyses = self._summarise(queries, tenants).tolist()
        return list(
            map(
                Event,
                times.round(3).tolist(),
                repeat("statement"),
                repeat(SERVER),
                service.pool.sessions[connections].tolist(),
                repeat(None),
                service.pool.users[connections].tolist(),
                service.pool.clients[connections].tolist(),
                repeat(service.pool.connections[0].application),
                repeat(DATABASE),
                *described,
                _unless(failed, durations.round(3)),
                _unless(failed | (self._rows[queries] == 0), rows),
                _unless(~failed, self._errors[queries]),
                repeat(()),  # columns, labels, numbers and pooler
                *[repeat(None)] * 3,
                analyses,
            )
        )

    def _costs(
        self, queries: NDArray[np.intp], tenants: NDArray[np.intp]
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Durations and row counts. A larger tenant has more rows, and more rows take longer."""
        random, count = self._random, len(queries)
        bulk = random.lognormal(0, 0.9, count)
        bulk *= np.where(self._by_tenant[queries], self._sizes[tenants] ** 0.6, 1)
        # Some statements always return the same rows, and some just one.
        bulk[(self._rows[queries] <= 1) | (self._rows[queries] == self._limits[queries])] = 1
        rows = np.minimum(self._rows[queries] * bulk, self._limits[queries]).astype(np.int64)
        durations = self._ms[queries] * np.sqrt(bulk) * random.lognormal(0, 0.45, count)
        stalled = np.flatnonzero(random.random(count) < STALL_CHANCE)
        durations[stalled] += 25 * random.pareto(1.2, len(stalled))
        return np.minimum(durations, TIMEOUT_MS), rows

    def _summarise(self, queries: NDArray[np.intp], tenants: NDArray[np.intp]) -> NDArray:
        new = ~self._summarised[queries, tenants]
        for query, tenant in zip(queries[new], tenants[new], strict=True):
            sql = self._queries[query].sql.replace("@", self._tenants[tenant].schema)
            for field, value in enumerate(summarise(sql)):
                self._summaries[field, query, tenant] = value
        self._summarised[queries[new], tenants[new]] = True
        return self._summaries[:, queries, tenants]


def _failure(query: Query) -> tuple[str | None, float]:
    return ERROR_CHANCES.get(query.sql.split()[0].upper(), (None, 0.0))


def _shares(weights: list[float]) -> NDArray[np.float64]:
    return np.divide(weights, sum(weights))


def _unless(missing: NDArray[np.bool_], values: NDArray) -> list:
    column = values.astype(object)
    column[missing] = None
    return column.tolist()
