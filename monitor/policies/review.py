"""Finds policies that cannot match, which would otherwise look like policies that are kept."""

from collections.abc import Collection, Iterator, Mapping

from monitor.policies.matchers import FIELDS, names_table, value_matches
from monitor.policies.settings import Condition, Policy
from monitor.text.words import listing

# The first words of what PostgreSQL, MySQL, SQL Server and Oracle run, and txmon's own names.
_OPERATIONS = """
    ABORT ALTER ANALYZE AUDIT BACKUP BASE_BACKUP BEGIN BULK CALL CHANGE CHECK CHECKPOINT CLOSE
    CLUSTER COMMENT COMMIT COPY CRASH CREATE DBCC DEALLOCATE DECLARE DELETE DENY DESCRIBE DISCARD
    DO DROP END EXEC EXECUTE EXPLAIN FETCH FLUSH GRANT HANDLER IMPORT INSERT INSTALL KILL LISTEN
    LOAD LOCK LOGIN MERGE MOVE NOAUDIT NOTIFY OPTIMIZE OVERSIZE PREPARE PROMOTION PURGE READ
    REASSIGN REFRESH REINDEX RELEASE RENAME REPAIR REPLACE RESET RESTORE REVOKE ROLLBACK SAVEPOINT
    SECURITY SELECT SET SETTING SHOW SHUTDOWN START START_REPLICATION STARTUP STOP TRUNCATE
    UNINSTALL UNLISTEN UNLOCK UPDATE USE VACUUM WRITE XA
""".split()  # noqa: SIM905


def review_policy(
    policy: Policy, seen: Mapping[str, Collection[str]], *, has_rows: bool | None
) -> Iterator[str]:
    """Warnings, as sentences.

    `seen` has the values that the log has shown, for the fields of which anything is known.
    `has_rows` is None if it is not known whether the log gives row counts.
    """
    match = policy.match
    for number, exclusion in enumerate(policy.exclude):
        if _includes(exclusion, match):
            yield f"It can never match: exclude[{number}] covers all that it matches."
    if match.min_rows and has_rows is False:
        yield "It can never match: min_rows needs row counts, and this log gives none."
    operations = {*_OPERATIONS, *(it.partition(" ")[0] for it in seen.get("operation", ()))}
    verbs = [pattern.upper().partition(" ")[0] for pattern in match.operation]
    if unknown := [it for it in verbs if not _fits_any("operation", it, operations)]:
        verdict = "It can never match" if unknown == verbs else "Part of it can never match"
        yield f"{verdict}: there is no operation {listing(unknown)}. Try SELECT, write or DROP."
    for field in FIELDS:
        if field in seen and (
            unseen := [it for it in getattr(match, field) if not _fits_any(field, it, seen[field])]
        ):
            yield f"It may never match: no {field} {listing(unseen)} has been seen. Is it misspelt?"


def _fits_any(field: str, pattern: str, values: Collection[str]) -> bool:
    if field == "table":
        return any(names_table([pattern], value) for value in values)
    return pattern == "*" or any(value_matches(field, pattern, value) for value in values)


def _includes(wide: Condition, narrow: Condition) -> bool:
    """Whether `wide` holds whenever `narrow` does, as far as their patterns show."""
    for field in (*FIELDS, "operation", "risk"):
        outer, inner = getattr(wide, field), getattr(narrow, field)
        if field == "operation":
            outer, inner = ([it.upper() for it in patterns] for patterns in (outer, inner))
        always = not outer or ("*" in outer and field not in ("table", "risk"))
        if not always and not (inner and all(_within(field, it, outer) for it in inner)):
            return False
    return (wide.min_rows or 0) <= (narrow.min_rows or 0) and wide.window in (None, narrow.window)


def _within(field: str, pattern: str, wider: Collection[str]) -> bool:
    return pattern in wider or any(_fits_any(field, it, [pattern]) for it in wider)
