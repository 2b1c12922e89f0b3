"""One statement, read: its command, the tables that it names, and the queries inside it."""

from collections.abc import Iterator

from monitor.records.analysis import Access, Risk, Verb
from monitor.sql.lexer import END_LOST
from monitor.sql.queries import ROW_WRITES, Queries, QueryBlock, table_at
from monitor.sql.tokens import Tokens, word_set
from monitor.sql.vocabulary import KEYWORDS

QUERIES = ROW_WRITES | word_set("SELECT WITH VALUES TABLE PERFORM")
_SYNONYMS = {
    "END": "COMMIT",
    "ABORT": "ROLLBACK",
    "START": "BEGIN",
    "ANALYSE": "ANALYZE",
    "DESC": "DESCRIBE",
    "EXEC": "EXECUTE",
} | dict.fromkeys(("TABLE", "VALUES", "WITH", "PERFORM"), "SELECT")
COMMANDS = (
    QUERIES
    | _SYNONYMS.keys()
    | word_set("""ALTER ANALYZE AUDIT BACKUP BEGIN BINLOG BULK CACHE CALL CHANGE CHECK CHECKPOINT
    CHECKSUM CLONE CLOSE CLUSTER COMMENT COMMIT COPY CREATE DBCC DEALLOCATE DECLARE DENY DESCRIBE
    DISABLE DISCARD DO DROP EXECUTE EXPLAIN FETCH FLUSH GRANT HANDLER HELP IMPORT INSTALL KILL
    LISTEN LOAD LOCK MOVE NOAUDIT NOTIFY OPTIMIZE PREPARE PURGE REASSIGN RECONFIGURE REFRESH
    REINDEX RELEASE RENAME REPAIR RESET RESTART RESTORE REVOKE ROLLBACK SAVEPOINT SECURITY SET SHOW
    SHUTDOWN SIGNAL STOP TRUNCATE UNINSTALL UNLISTEN UNLOCK USE VACUUM WAITFOR XA
    BASE_BACKUP START_REPLICATION CREATE_REPLICATION_SLOT ALTER_REPLICATION_SLOT
    DROP_REPLICATION_SLOT READ_REPLICATION_SLOT IDENTIFY_SYSTEM TIMELINE_HISTORY UPLOAD_MANIFEST""")
)
# What CREATE, ALTER and DROP act on. The words that may come before these are passed over.
OBJECTS = word_set("""AGGREGATE ASSEMBLY AUDIT CAST COLLATION DATABASE DIRECTORY DOMAIN EVENT
    EXTENSION FUNCTION GROUP INDEX LANGUAGE LIBRARY LOGIN OPERATOR OWNED PACKAGE POLICY PRIVILEGES
    PROC PROCEDURE PUBLICATION ROLE ROUTINE RULE SCHEMA SEQUENCE SERVER SESSION STATISTICS
    SUBSCRIPTION SYSTEM TABLE TABLESPACE TRIGGER TYPE USER VIEW""")
# Commands and objects whose first name is a table, and those that name theirs after ON.
_TABLE_FIRST = word_set("""ANALYZE CHECK CHECKSUM CLUSTER COPY DESCRIBE HANDLER LOCK OPTIMIZE
    REFRESH RENAME REPAIR TABLE TRUNCATE VACUUM VIEW""")
_TABLE_AFTER_ON = word_set("GRANT REVOKE DENY INDEX TRIGGER POLICY COMMENT DISABLE")
_VERBS: dict[str, Verb] = {
    "INSERT": "insert",
    "UPDATE": "update",
    "DELETE": "delete",
    "MERGE": "update",
}


class Command:
    """What the rules in `monitor.sql.risks` are shown."""

    def __init__(self, tokens: Tokens, start: int = 0, procedural: bool = False) -> None:
        self.tokens = tokens
        self.words = words = tokens.words
        self.start = start  # past any EXPLAIN ANALYZE or the like
        while words[start] == "(":
            start += 1
        word = words[start]
        self.verb = _SYNONYMS.get(word, word) if word in COMMANDS else ""
        self.object = ""  # TABLE, ROLE, ...
        self.rest = start + 1  # the index after the verb and the object
        if word == "END" and (procedural or not tokens.syntax.needs_semicolons):
            self.verb = ""
        elif not self.verb and tokens.last_name(start).startswith(("sp_", "xp_")):
            self.verb, self.rest = "EXECUTE", start  # T-SQL lets a batch begin without the word
        self.named: list[str] = []  # the tables that the command itself is about
        self.creates: list[str] = []
        self.accesses: list[Access] = []  # to the catalog too
        self.queries = Queries(tokens, self.start if word in QUERIES else self._read_command())
        self.runs_queries = self.verb != "ALTER" and (self.verb != "CREATE" or self._fills_table())
        if self.queries.complete and not tokens.code.endswith(END_LOST):
            self.queries.mark_unfiltered(self.verb in QUERIES or self.verb in ("COPY", "CREATE"))
        if self.queries.into and tokens.syntax.selects_into_tables and not procedural:
            self.named = self.creates = [tokens.name(at) for at in self.queries.into]
        self._list_accesses()
        self.calls = self._calls()  # the indexes of the names of the routines that it runs

    @property
    def operation(self) -> str | None:
        if self.verb == "SELECT":  # which may be a WITH around a write
            writes = [query.at for query in self.queries.found if query.verb != "SELECT"]
            return self.words[min(writes)] if writes else "SELECT"
        return f"{self.verb} {self.object}" if self.object else self.verb or None

    @property
    def tables(self) -> list[str]:
        """Those written to come first."""
        written = [it.table for it in self.accesses if it.verb != "read"]
        return self.named + written + [it.table for it in self.accesses if it.verb == "read"]

    @property
    def table(self) -> str | None:
        """The first that the command itself is about."""
        return self.named[0] if self.named else None

    def risk_for_each_table(self, name: str) -> list[Risk]:
        """One for each table that the command itself is about, or one with no table."""
        return [Risk(name, table) for table in self.named] or [Risk(name)]

    @property
    def is_temporary(self) -> bool:
        """Whether it says that its table is temporary."""
        said = not {"TEMP", "TEMPORARY"}.isdisjoint(self.words[self.start : self.rest])
        return said or (bool(self.named) and all(map(is_temporary, self.named)))

    @property
    def copy_direction(self) -> int:
        """The index of a COPY's own TO or FROM."""
        outermost = self.queries.conditions.outermost((self.rest, self.tokens.end))
        return next((at for at in outermost if self.words[at] in ("TO", "FROM")), self.tokens.end)

    def has(self, *phrases: str) -> str | None:
        """The first of the phrases that it has."""
        return next((it for it in phrases if self.tokens.after(it, self.start)), None)

    def _read_command(self) -> int:
        """Reads the opening words, and returns the index at which queries may begin."""
        words, tokens = self.words, self.tokens
        if not self.verb:
            return self.start
        if self.verb in ("CREATE", "ALTER", "DROP"):
            self._read_object()
        subject, at = self.object or self.verb, self.rest
        if subject in _TABLE_FIRST and words[at] != "USER":
            if subject != "COPY" and words[at] == "(":  # options
                at = tokens.after(")", at) or at
            return self._take_tables(at)
        if subject in _TABLE_AFTER_ON:
            on = tokens.after("ON", at)
            at = self._take_tables(on) if on and words[on + 1] != "*" else tokens.end
            return at if subject == "POLICY" else tokens.end
        if subject in ("LOAD", "REINDEX") and (table := tokens.after("TABLE", at)):
            return self._take_tables(table)
        if subject == "BULK":
            return self._take_tables(at + 1)
        return at

    def _read_object(self) -> None:
        words = self.words
        for at in range(self.rest, min(self.rest + 12, self.tokens.end)):
            if words[at] in OBJECTS:
                at += words[at] in ("SERVER", "DATABASE") and words[at + 1] in ("ROLE", "AUDIT")
                self.object, self.rest = words[at], at + 1
                if words[at : at + 2] == ["USER", "MAPPING"]:
                    self.object = "USER MAPPING"
                return

    def _take_tables(self, at: int) -> int:
        words = self.words
        while (name := table_at(self.tokens, at)) > 0:
            self.named.append(self.tokens.name(name))
            at = name + 1 + (words[name + 1] in ("READ", "WRITE", "*"))  # MySQL's kinds of lock
            if words[at] != ",":
                break
            at += 1
        if self.verb == "CREATE" and self.object == "TABLE":
            is_new = self.is_temporary or words[self.rest] != "IF"
            self.creates = self.named[:is_new]
        return at

    def _calls(self) -> list[int]:
        calls, at = self.queries.calls, self.rest
        if self.verb in QUERIES or self.verb in ("", "COPY", "SET", "DO"):
            return calls
        if self.verb == "CREATE":  # before its query, these are types and defaults
            first = min((query.at for query in self.queries.found), default=self.tokens.end)
            return [call for call in calls if call > first]
        if self.verb not in ("CALL", "EXECUTE"):
            return []
        at += 2 * (self.words[at + 1] == "=")  # T-SQL's EXEC @result = name
        is_prepared = self.words[self.start] == "EXECUTE" and self.tokens.syntax.needs_semicolons
        names_routine = self.tokens.is_name(at) and self.words[at] != "AS" and not is_prepared
        return [at] * names_routine + [call for call in calls if call != at]

    def _fills_table(self) -> bool:
        stores = self.object == "TABLE" or self.words[self.rest - 2] == "MATERIALIZED"
        return stores and not self.has("WITH NO DATA")

    def _list_accesses(self) -> None:
        add, name = self.accesses.append, self.tokens.name
        if self.named and self.verb in ("COPY", "LOAD", "BULK", "HANDLER"):
            if self.verb == "COPY" and self.words[self.copy_direction] == "TO":
                add(Access("read", self.named[0], filtered=False))
            else:
                add(Access("read" if self.verb == "HANDLER" else "insert", self.named[0]))
        reads = []
        for query in self.queries.found:
            if query.verb == "SELECT":
                reads += [(at, not query.every_row) for at in query.sources]
                continue
            targets, sources = self._targets_and_sources(query)
            for verb in query.actions or [query.verb]:
                for at in targets:
                    add(Access(_VERBS[verb], name(at), not query.every_row))
            reads += [(at, True) for at in sources]
        for at, filtered in sorted(reads):
            add(Access("read", name(at), filtered))

    def _targets_and_sources(self, query: QueryBlock) -> tuple[list[int], list[int]]:
        """`DELETE p FROM parcels p` names an alias, and `UPDATE a JOIN b SET b.x` writes to b."""
        if not query.sources or query.verb not in ("UPDATE", "DELETE"):
            return query.targets, query.sources
        name, aliases = self.tokens.name, dict(self.aliases(query))
        targets = [aliases.get(name(at).lower(), at) for at in query.targets]
        sources = set(query.sources)
        if query.assignment and (
            table := aliases.get(name(query.assignment).lower().rpartition(".")[0])
        ):
            sources.update(targets)
            targets = [table]
        return targets, list(sources.difference(targets))

    def aliases(self, query: QueryBlock) -> Iterator[tuple[str, int]]:
        """What the query calls each table that it reads, and the index of that table's name."""
        for at in query.sources:
            alias = at + 1 + (self.words[at + 1] == "AS")
            has_alias = self.words[alias] not in KEYWORDS and self.words[alias] != "LEFT"
            yield self.tokens.name(alias if has_alias else at).lower(), at


def is_temporary(table: str) -> bool:
    return table.startswith(("#", "pg_temp."))
