"""What people are told: where a step ran, and the report of what stopped it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime

from attrs import evolve, field, frozen

from .._model.kinds import Kind
from .._model.markup import inert
from .._model.policy import GUARDIAN, Policy
from .._model.redaction import escape, excerpt, printable, redact, secret_values
from .._model.values import Failure, plain
from .exits import stamp

_NAMES_SHOWN = 20
_LONGEST_MARKDOWN = 1900  # a chat takes 2,000 characters, and a sender may add a title
_SHARES = {"Change": 20, "Report": 4, "Error": 3}  # of the room, where every other fact has 1


@frozen
class Site:
    """Where a step ran, and what it depended on.

    Name a ``provider`` or ``host`` only if the step's success shows that it works: a blocker
    there clears on any such success.

    :param subject: The pull request or bounty.
    :param step: The step's name.
    :param item: The item, if the step is on one.
    :param provider: The provider that the step calls.
    :param host: The host that the step's success would prove.
    :param discriminator: Keeps apart blockers that would otherwise be one.
    """

    _stored = "subject step item provider host discriminator"

    subject: str = field(converter=plain)
    step: str = field(converter=plain)
    item: str = field(default="", converter=plain, kw_only=True)
    provider: str = field(default="", converter=plain, kw_only=True)
    host: str = field(default="", converter=plain, kw_only=True)
    discriminator: str = field(default="", converter=plain, kw_only=True)


def scope_of(site: Site, kind: Kind) -> str:
    """What a failure of this kind blocks: the item, subject, provider or host."""
    if kind.scope == "provider" and site.provider:
        return "provider"
    if kind.scope == "host" and site.host:
        return "host"
    return "item" if site.item else "subject"


def place_of(site: Site, scope: str) -> tuple[str, ...]:
    """The names that identify a site within a scope."""
    return {
        "provider": (site.provider,),
        "host": (site.host,),
        "subject": (site.subject, site.step),
        "item": (site.subject, site.item, site.step),
    }[scope]


def identity_of(site: Site, failure: Failure) -> str:
    """The blocker that a failure makes at a site. It never depends on an error's wording."""
    scope, kind = scope_of(site, failure.kind), failure.kind
    apart = site.discriminator or failure.missing  # two missing programs are two blockers
    return "/".join(map(escape, (scope, *place_of(site, scope), kind, *filter(None, [apart]))))


@frozen(kw_only=True)
class Report:
    """One occurrence of a blocker.

    :param id: The blocker's identity and an occurrence number. A repeat has the same id.
    :param scope: What it blocks: an ``"item"``, ``"subject"``, ``"provider"`` or ``"host"``.
    :param kind: A kind of failure, or a notice: ``"expires_soon"``, ``"expired"``,
        ``"pending_too_long"``, ``"already_happened"`` or ``"store_failed"``.
    :param site: Where it was first met.
    :param since: When that was.
    :param remedy: What the operator must change.
    :param status: The HTTP status, where one is known.
    :param resets_at: When the limit lifts, if that is known.
    :param error: The tool's own diagnosis, redacted.
    :param subjects: The subjects that it blocks, or the first 50.
    :param subject_count: How many it blocks in all.
    :param cleared: When it cleared, if it has by the time that it is sent.
    """

    _record_type = "report"
    _stored = """
        id scope kind site since remedy status resets_at error subjects? subject_count? cleared?
    """

    id: str
    scope: str
    kind: str
    site: Site
    since: datetime
    remedy: str
    status: int | None = None
    resets_at: datetime | None = None
    error: str = field(default="", repr=False)
    # A report that is sent again is the same report, even if these have changed.
    subjects: tuple[str, ...] = field(default=(), eq=False)
    subject_count: int = field(default=0, eq=False)
    cleared: datetime | None = field(default=None, eq=False)

    def public(self) -> str:
        """One line of fixed vocabulary, safe to show to anyone."""
        if self.cleared:
            return f"An operational failure ({self.kind}) has cleared."
        return f"Stopped by an operational failure ({self.kind}). This is no judgement of the work."

    def operator(self) -> str:
        """The whole report, one fact a line. No value can begin a line of its own."""
        return "\n".join(f"{name}: {printable(value)}" for name, value in self._facts().items())

    def markdown(self) -> str:
        """The same for chat or an issue. No value can act as a mention, link, image or command.

        It has at most 1,900 characters. Names and the error are shortened before the remedy is.
        """
        widths = range(1, _LONGEST_MARKDOWN)
        fitting = bisect_right(widths, _LONGEST_MARKDOWN, key=lambda w: _size(self._markdown(w)))
        return self._markdown(widths[max(fitting - 1, 0)])

    def _markdown(self, width: int) -> str:
        facts = {
            name: _shortened(value, width * _SHARES.get(name, 1))
            for name, value in self._facts().items()
        }
        if "Other subjects" in facts:  # whole names and their count say more than a cut list
            lists = map(self._other_subjects, range(_NAMES_SHOWN, 0, -1))
            fitting = (names for names in lists if len(names) <= width)
            facts["Other subjects"] = next(fitting, self._other_subjects(0))
        return "\n".join(f"- **{name}:** {inert(value)}" for name, value in facts.items())

    def _other_subjects(self, most: int) -> str:
        others = [subject for subject in self.subjects if subject != self.site.subject]
        names = ", ".join(others[:most])
        in_all = max(self.subject_count, len(self.subjects))
        more = in_all - len(others[:most]) - (self.site.subject in self.subjects)
        count = f"{more:,} more, {in_all:,} in all" if more else ""
        return " and ".join(filter(None, (names, count)))

    def _facts(self) -> dict[str, str]:
        site = self.site
        facts = {
            "Blocked": self.kind + (f" ({site.discriminator})" if site.discriminator else ""),
            "Cleared": f"{stamp(self.cleared)}. It has cleared, so do nothing."
            if self.cleared
            else "",
            "Subject": site.subject,
            "Other subjects": self._other_subjects(_NAMES_SHOWN),
            "Item": site.item,
            "Step": site.step,
            "Provider": site.provider,
            "Host": site.host,
            "Status": str(self.status or ""),
            "Error": self.error,
            "Since": stamp(self.since),
            "Resets": stamp(self.resets_at) if self.resets_at else "",
            "Change": "" if self.cleared else self.remedy,
            "Report": self.id,
        }
        return {name: value for name, value in facts.items() if value}


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _size(text: str) -> int:
    """As a chat counts it: an emoji is two characters."""
    return len(text.encode("utf-16-le")) // 2


def draft_report(
    site: Site,
    failure: Failure,
    now: datetime,
    *,
    secrets: Iterable[str] = (),
    policy: Policy = GUARDIAN,
) -> Report:
    """The report of a failure. Its id is the blocker's identity, with no number yet."""
    secrets = secret_values(secrets)
    if excerpt(failure.missing, secrets) != failure.missing:  # a secret was run as a program
        failure = evolve(failure, missing="")
    remedy = failure.remedy or policy.kind(failure.kind).remedy
    return Report(
        id=identity_of(site, failure),
        scope=scope_of(site, failure.kind),
        kind=failure.kind,
        site=site,
        since=now,
        remedy=redact(remedy, secrets) if any(secret in remedy for secret in secrets) else remedy,
        status=failure.status,
        resets_at=failure.resets_at,
        error=excerpt(failure.detail, secrets),
    )
