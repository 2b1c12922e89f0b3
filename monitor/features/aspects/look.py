"""What the aspects that judge novelty have in common."""

from msgspec import Struct

from monitor.features.finding import Finding
from monitor.features.form import Form, table_name
from monitor.features.habits.account import Account
from monitor.features.habits.memory import Memory
from monitor.features.habits.repertoire import Repertoire
from monitor.features.names import LONGEST_NAME
from monitor.records.alert import Evidence
from monitor.records.event import Event
from monitor.text.words import listing

YOUNG_OCCASIONS = 24  # until then an account has too short a record to be judged by alone
# What no account does tells less about one account than what it does not do itself.
SERVER_WIDE = 0.75
_NONE_IS_A_HABIT = ("table", "verb")  # of the others, an empty record means a log without them
_FIXED = ("host", "network", "wider network", "application", "database", "column")
_SELF_EXPLAINING = ("shape", "table", "effect", "error")  # repertoires whose values are phrases


class Look(Struct, gc=False):
    """One event, held up against one account's record."""

    memory: Memory
    account: Account
    event: Event
    form: Form
    hindsight: bool = False  # the event was learned long ago, and is being judged again

    def strangeness(self, repertoire: str, value: str) -> float:
        """From 1, when the account never had this value, to 0, when it often has."""
        known = self.account.known.get(repertoire)
        if known is None:
            return 1.0
        return known.strangeness(value, self.memory.calendar.age, self.hindsight)

    def surprise(self, repertoire: str, value: str) -> float:
        """From 0 to 1: how strange the value is, discounted by how often strange ones come.

        A young account has no record to go by, so it is held to that of the whole server.
        """
        memory, account = self.memory, self.account
        own = self._surprise(account, repertoire, value)
        # An application's place is fixed from its first minute; its work shows only over days.
        if own and (repertoire not in _FIXED or account.exploratory):
            own *= memory.ripeness
        if account.occasions > YOUNG_OCCASIONS:
            return own
        shared = self._surprise(memory.everyone, repertoire, value)
        return max(own, shared * SERVER_WIDE * memory.ripeness**2) if shared else own

    def usual(self, repertoire: str, count: int = 2) -> str:
        """In words, what the account or else the server had before this occasion."""
        age = self.memory.calendar.age
        own = self.account.usual(repertoire, count, before=age)
        shared = "" if own else listing(self.memory.everyone.usual(repertoire, count, before=age))
        return listing(own) or (f"{shared} on this server" if shared else "nothing yet")

    def spelling(self, table: str, whole: bool = False) -> str:
        """A folded table name as the event has it."""
        name = next((name for name in self.event.tables if table_name(name) == table), table)
        return (name if whole else name.removeprefix("public."))[:LONGEST_NAME]

    def novelty(
        self,
        aspect: str,
        lesson: tuple[str, str],
        strength: float,
        headline: str,
        reason: str,
        usual: str = "never",
    ) -> Finding:
        """A finding that a repertoire lacks a value."""
        repertoire, value = lesson
        return Finding(
            aspect,
            self.account.name,
            value if repertoire in _SELF_EXPLAINING else f"{repertoire} {value}",
            strength,
            headline,
            reason,
            Evidence(repertoire, value, usual),
            lessons=(lesson,),
        )

    @property
    def is_being_deployed(self) -> bool:
        return self.account.rigidity > 0.5 and self.memory.is_deploying(self.account)

    def _surprise(self, holder: Account, repertoire: str, value: str) -> float:
        known = holder.known.get(repertoire)
        if known is None:
            if repertoire not in _NONE_IS_A_HABIT:
                return 0.0
            known = Repertoire(holder.born)
        age = self.memory.calendar.age
        strangeness = known.strangeness(value, age, self.hindsight)
        if strangeness and (earlier := holder.occasions - (holder.last_active == age)):
            return strangeness * known.closedness(age, earlier)
        return 0.0
