"""The close look that an event gets when it is not plainly routine: judge, weigh, learn."""

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.detector.hindsight import Hindsight
from monitor.detector.triage import Triage, Verdict
from monitor.features.aspects import absence
from monitor.features.aspects.conduct import judge_conduct, learn_conduct
from monitor.features.aspects.deeds import is_backfill, note_schema_change
from monitor.features.aspects.durations import judge_duration, learn_duration
from monitor.features.aspects.errors import judge_error, learn_error
from monitor.features.aspects.fields import Fields
from monitor.features.aspects.logins import WRONG_CREDENTIALS, Logins
from monitor.features.aspects.look import Look
from monitor.features.aspects.origin import judge_origin, learn_origin
from monitor.features.aspects.pace import add_to_pace, judge_pace, learn_pace
from monitor.features.aspects.rows import judge_rows, learn_rows
from monitor.features.finding import INFO, Finding
from monitor.features.form import Form
from monitor.features.habits.account import SAMPLES_NEEDED, Account, Habit
from monitor.features.habits.calendar import DAY
from monitor.features.habits.memory import Memory
from monitor.features.names import account_name
from monitor.policies.overrides import Silence
from monitor.records.event import Event

UNNAMED = "someone"  # the account of events whose log names no user
MAX_SEATS = 20_000
_ORIGIN = {"account", "network", "application", "hour", "login"}
_CONDUCT = {"table", "effect"}

Seat = tuple[str | None, ...]  # user, client, pooler, application, database


class Examiner(Struct, gc=False):
    memory: Memory
    logins: Logins
    fields: Fields
    hindsight: Hindsight
    triage: Triage
    seats: dict[Seat, Account] = field(default_factory=dict)  # found ordinary in this occasion

    def examine(self, event: Event, form: Form, seat: Seat) -> Account:
        """Returns the account that the event was judged against."""
        memory, silence = self.memory, self.triage.silence_of(event)
        if event.kind == "login" and event.error:
            self._examine_refusal(Look(memory, memory.everyone, event, form), silence)
            return memory.everyone

        seated = self.seats.get(seat)
        look = Look(memory, seated or self._account(event, silence), event, form)
        origin = [] if seated else judge_origin(look) + self.logins.judge_success(look)
        if absence.note_presence(look):
            self.triage.desk.resume(look.account.name)
        if event.error:
            verdict = self._examine_failure(look, origin, silence)
        else:
            verdict = self._examine_success(look, origin, silence)

        if not (seated or silence):
            if not verdict.barred & _ORIGIN:
                if not look.account.knows("host", event.client or ""):
                    self.hindsight.witness(look)
                learn_origin(look)
            if not verdict.watched & _ORIGIN and len(self.seats) < MAX_SEATS:
                self.seats[seat] = look.account
        return look.account

    def distrust(self) -> None:
        """Look afresh at everything, as the rules have changed."""
        self.seats.clear()
        for account in self.memory.accounts.values():
            account.distrust()

    def _account(self, event: Event, silence: Silence | None) -> Account:
        calendar = self.memory.calendar
        today = int(calendar.now // DAY)
        name = account_name(event.user) if event.user else UNNAMED
        account = self.memory.accounts.get(name)
        if account is None:
            account = Account(name, calendar.age, calendar.now, calendar.now, day=today)
            if not silence:
                self.memory.accounts[name] = account
        account.turn_to(today)
        return account

    def _examine_refusal(self, look: Look, silence: Silence | None) -> None:
        event, calendar = look.event, self.memory.calendar
        if event.error not in WRONG_CREDENTIALS:
            self._examine_failure(look, [], silence)
            return
        findings = self.logins.judge_failure(event, calendar)
        verdict = self.triage.weigh(event, findings, silence)
        if not (verdict.barred or silence):
            self.logins.learn_failure(event, calendar)
        elif silence and _have_built_up(findings):
            self.logins.forget(event)

    def _examine_failure(
        self, look: Look, origin: list[Finding], silence: Silence | None
    ) -> Verdict:
        findings = [*origin, *judge_error(look)]
        if look.form.effects or look.form.spliced:
            findings += judge_conduct(look, origin, self.triage.sensitive_tables(look.event))
        verdict = self.triage.weigh(look.event, findings, silence)
        if silence and _have_built_up(findings):
            self.memory.drain(look.account)
        elif not silence and "error" not in verdict.barred:
            learn_error(look)
        return verdict

    def _examine_success(
        self, look: Look, origin: list[Finding], silence: Silence | None
    ) -> Verdict:
        memory, account, event, form = self.memory, look.account, look.event, look.form
        habit = memory.habit(account, form)
        sampled = not habit.credit
        count = habit.settle()

        findings = [*origin]
        in_schema = form.schema is None or account.knows("schema", form.schema)
        in_question = bool(origin) or habit.trusted_until < memory.calendar.age or not in_schema
        if in_question:
            findings += judge_conduct(look, origin, self.triage.sensitive_tables(event))
        is_exempt = form.column and is_backfill(look)
        if is_exempt:  # it is as large and as slow as the table makes it
            look = replace(look, event=replace(event, rows=None, duration_ms=None))
        is_up = add_to_pace(look, habit, count)
        findings += judge_rows(look, habit)
        findings += judge_duration(look, habit, count)
        if is_up:
            findings += judge_pace(look, habit)
        has_fields = event.labels or event.numbers
        if has_fields:
            findings += self.fields.judge(look)

        verdict = self.triage.weigh(event, findings, silence)
        if silence:
            if _have_built_up(findings):
                memory.drain(account, habit)
            return verdict
        if in_question:
            self._learn_conduct(look, habit, verdict)
        if not verdict.barred & _CONDUCT:
            account.count(habit, form, count)
            memory.everyone.events += count
            if "rows" not in verdict.barred:
                learn_rows(look, habit)
            if "duration" not in verdict.barred:
                learn_duration(look, habit, sampled)
        # A weekly job's first run may alert. A peak with one witness holds only at its own time.
        if "rate" not in verdict.barred or (memory.is_learning and memory.ripeness == 1):
            learn_pace(look, habit, is_up)
        if has_fields and "field" not in verdict.barred:
            self.fields.learn(look)
        # In a log of slow statements, each one counts.
        is_routine = habit.events > SAMPLES_NEEDED and not (memory.partial or is_exempt)
        if is_routine and habit.trusted_until >= memory.calendar.age:
            habit.grant()
        return verdict

    def _learn_conduct(self, look: Look, habit: Habit, verdict: Verdict) -> None:
        account, form = look.account, look.form
        note_schema_change(look)
        if verdict.barred & _CONDUCT:  # the shape stays unlearned, but its rate is still followed
            self.memory.keep(account, form, habit)
        else:
            if not (form.trivial or account.knows("shape", form.key)):
                self.hindsight.witness(look)
            learn_conduct(look)
        if not verdict.watched & _CONDUCT:
            is_habitual = form.trivial or account.occasions_of("shape", form.key) >= 3
            habit.trusted_until = self.memory.calendar.age + DAY * (
                is_habitual and not verdict.barred
            )


def _have_built_up(findings: list[Finding]) -> bool:
    """Sums that silenced activity has filled must be emptied, or they would alert afterwards."""
    return any(finding.amount and finding.strength >= INFO for finding in findings)
