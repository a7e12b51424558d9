"""What people are told: where a step ran, and the report of what stopped it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from attrs import field, frozen

from .._model.kinds import Kind
from .._model.redaction import escape, printable, redact
from .exits import stamp

LONGEST_ERROR = 1000


@frozen
class Site:
    """Where a step ran, and what it depended on.

    Name a ``provider`` or ``host`` only if the step's success shows that it works: a blocker
    there clears on any such success.

    :param discriminator: Keeps apart blockers that would otherwise be one.
    """

    subject: str
    step: str
    item: str = field(default="", kw_only=True)
    provider: str = field(default="", kw_only=True)
    host: str = field(default="", kw_only=True)
    discriminator: str = field(default="", kw_only=True)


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


def identity_of(site: Site, kind: Kind) -> str:
    """The blocker that this kind makes at a site. It never depends on an error's text."""
    scope = scope_of(site, kind)
    parts = (scope, *place_of(site, scope), kind, *filter(None, [site.discriminator]))
    return "/".join(map(escape, parts))


@frozen(kw_only=True)
class Report:
    """One occurrence of a blocker.

    :param id: The blocker's identity and an occurrence number. A repeat has the same id.
    :param site: Where it was first met.
    :param error: The tool's own diagnosis, redacted.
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

    def public(self) -> str:
        """One line of fixed vocabulary, safe to show to anyone."""
        return f"Stopped by an operational failure ({self.kind}). This is no judgement of the work."

    def operator(self) -> str:
        """The whole report, one fact a line. No value can begin a line of its own."""
        site = self.site
        facts = {
            "Blocked": self.kind + (f" ({site.discriminator})" if site.discriminator else ""),
            "Subject": site.subject,
            "Item": site.item,
            "Step": site.step,
            "Provider": site.provider,
            "Host": site.host,
            "Status": str(self.status or ""),
            "Error": self.error,
            "Since": stamp(self.since),
            "Resets": stamp(self.resets_at) if self.resets_at else "",
            "Change": self.remedy,
            "Report": self.id,
        }
        return "\n".join(f"{name}: {printable(value)}" for name, value in facts.items() if value)


def excerpt(text: str, secrets: Iterable[str]) -> str:
    """Text as it may be stored: redacted, and only then cut to length."""
    text = redact(text, secrets).strip()
    return text if len(text) <= LONGEST_ERROR else text[: LONGEST_ERROR - 1] + "…"
