"""When a limit lifts, from headers and prose. None where the output does not determine it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, timezone, tzinfo

# A clock time that passed this recently is today's: the limit has only just lifted.
_JUST_PASSED = timedelta(minutes=30)

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_EMPTY = {"remaining": ("0",), "status": ("rejected",), "used-percent": ("100", "100.0")}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_AMOUNT = (
    r"(\d{1,12}(?:\.\d{1,12})?) ?(ms|millisec(?:ond)?s?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?"
    r"|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)(?![a-z])"
)
_CUE = r"(?:again|retry|resets?|refresh(?:es|ed)?|renews?|regain access|available|wait|until)"
_DELAY = (
    rf"{_CUE}[ -](?:in:? |after:? |for )?(?:about |approximately |~ ?)?"
    rf"((?:{_AMOUNT}(?:,? and |,? )?){{1,5}})"
)
_DIGIT = re.compile(r"[0-9]")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_CLOCK = rf"""(?aix)
    (?:{_CUE.replace(" ", "[ ]")}|将在|将于) :? \s{{0,9}} (?:(?:at|on|after):?\s)?
    (?: (?P<iso>\d{{4}}-\d\d-\d\d) (?:T|,?\s(?:at\s)?)
      | (?:(?P<weekday>{"|".join(_WEEKDAYS)})[a-z]{{0,6}},?\s(?:at\s)?)?
        (?: (?: (?P<month>{_MONTH})\s(?P<day>\d\d?)(?:st|nd|rd|th)?
              | (?P<day_first>\d\d?)\s(?P<month_second>{_MONTH}) )
            (?:,?\s(?P<year>\d{{4}}))? ,?\s(?:at\s)?
          | (?P<tomorrow>tomorrow)\s(?:at\s)? | today\s(?:at\s)? )? )
    (?P<hour>\d\d?) (?=:\d\d|\s?[ap]\.?m\b)
    (?::(?P<minute>\d\d) (?::(?P<second>\d\d)(?:\.\d+)?)? )? (?:\s?(?P<half>[ap])\.?m\b\.?)?
    (?: \s?\((?P<named>[\w/+:-]{{1,40}})\)
      | \s?(?P<zone>(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?\b|(?-i:[A-Z]{{1,3}}T|UTC|Z)\b) )?
"""


def find_reset(
    text: str, headers: Mapping[str, str], *, now: datetime, zone: tzinfo | None
) -> datetime | None:
    """The most exact statement wins: a delay, then a stated instant, then a clock time."""
    if not headers and not _DIGIT.search(text):
        return None
    try:
        now = now.astimezone(timezone.utc)
        reset = (
            _from_retry_headers(headers, now)
            or _from_delay(text, now)
            or _from_buckets(headers, now)
            or _from_ratelimit_field(headers.get("ratelimit", ""), now)
            or _from_clock(text, now, zone)
        )
        # Google suggests a delay of seconds even when its quota for the day is spent.
        if reset and reset - now <= timedelta(minutes=1) and "PerDay" in text:
            return None
        return reset and reset.astimezone(timezone.utc)
    except (ValueError, OverflowError, OSError):  # a date that does not exist
        return None


def asks_to_wait(headers: Mapping[str, str]) -> bool:
    return "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"


def _from_retry_headers(headers: Mapping[str, str], now: datetime) -> datetime | None:
    if not headers:
        return None
    exact = headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms", "")
    milliseconds = _duration(exact + "ms")
    if milliseconds:  # Azure sends 0 here beside a real retry-after
        return now + milliseconds
    return _instant(headers.get("retry-after", ""), now) or _instant(
        headers.get("resets-at", ""), now
    )


def _from_buckets(headers: Mapping[str, str], now: datetime) -> datetime | None:
    """A reset header counts only when its bucket is empty; the last bucket to refill decides."""
    resets = [
        _instant(value, now)
        for name, value in headers.items()
        if "reset" in name and "overage" not in name and _is_empty(name, headers)
    ]
    return max(filter(None, resets), default=None)


def _is_empty(reset_header: str, headers: Mapping[str, str]) -> bool:
    """Whether a header that is named like this one says that their bucket is empty."""
    return any(
        headers.get(re.sub("reset(-at|-after(-seconds)?)?", measure, reset_header)) in empty
        for measure, empty in _EMPTY.items()
    )


def _from_ratelimit_field(value: str, now: datetime) -> datetime | None:
    """The IETF's drafts: ``"name";r=0;t=50, ...`` and the older ``remaining=0, reset=50``."""
    delays = []
    for bucket in value.split(",") if ";" in value else [value]:
        members = dict(re.findall(r"\b(r|t|remaining|reset)=([0-9]{1,9})\b", bucket))
        delay = members.get("t") or members.get("reset")
        if delay and "0" in (members.get("r"), members.get("remaining")):
            delays.append(int(delay))
    return now + timedelta(seconds=max(delays)) if delays else None


def _instant(value: str, now: datetime) -> datetime | None:
    """A header's value: seconds, an epoch in seconds or milliseconds, a duration or a date."""
    value = value.strip()[:100]
    if not value:
        return None
    if re.fullmatch(r"\d{1,14}(\.\d+)?", value):
        number = float(value)
        if number < 1e9:
            return now + timedelta(seconds=number)
        return datetime.fromtimestamp(number / 1000 if number > 1e12 else number, timezone.utc)
    delay = _duration(value)
    if delay is not None:
        return now + delay
    return _from_clock(f"resets {value}", now, None) or _http_date(value)


def _http_date(value: str) -> datetime | None:
    from email.utils import parsedate_to_datetime  # slow to import, and rarely needed

    try:
        when = parsedate_to_datetime(value)
    except ValueError:
        return None
    return when if when.tzinfo else when.replace(tzinfo=timezone.utc)  # asctime's form is in GMT


def _duration(text: str) -> timedelta | None:
    if not re.match(_AMOUNT, text) or not (amounts := re.findall(_AMOUNT, text[:100])):
        return None
    units = ((n, "ms" if unit.startswith(("ms", "mil")) else unit[0]) for n, unit in amounts)
    return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in units))


def _from_delay(text: str, now: datetime) -> datetime | None:
    found = re.search(_DELAY, text.lower())
    delay = _duration(found[1]) if found else None
    return None if delay is None else now + delay


def _from_clock(text: str, now: datetime, zone: tzinfo | None) -> datetime | None:
    if epoch := re.search(r"(?:\||resets_?at\W{1,4})(\d{10})\b", text):
        return _instant(epoch[1], now)
    found = re.search(_CLOCK, text)
    if not found:
        return None
    if name := found["named"] or found["zone"]:
        zone = _zone(name)
    hour = int(found["hour"])
    if zone is None or (found["half"] and hour > 12):
        return None
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    clock = time(hour, int(found["minute"] or 0), int(found["second"] or 0), tzinfo=zone)
    days = _days(found, now.astimezone(zone).date())
    times = [datetime.combine(day, clock) for day in days]
    if found["month"] or found["month_second"]:
        return min(times, key=lambda t: abs(t - now), default=None)
    return next((t for t in times if t >= now - _JUST_PASSED), times[-1])


def _days(found: re.Match[str], today: date) -> list[date]:
    """The dates that the text may mean, earliest first."""
    if found["iso"]:
        return [date.fromisoformat(found["iso"])]
    if month := found["month"] or found["month_second"]:
        number, day = _MONTHS.index(month[:3].lower()) + 1, int(found["day"] or found["day_first"])
        years = [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2)
        leap_day = (number, day) == (2, 29)
        return [date(year, number, day) for year in years if not leap_day or year % 4 == 0]
    if found["tomorrow"]:
        return [today + timedelta(days=1)]
    week = [today + timedelta(days=ahead) for ahead in range(-1, 8)]
    weekday = (found["weekday"] or "").lower()
    return [day for day in week if not weekday or _WEEKDAYS[day.weekday()] == weekday]


def _zone(name: str) -> tzinfo | None:
    if name.upper() in ("UTC", "GMT", "Z"):
        return timezone.utc
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift)
    if "/" not in name:  # an abbreviation such as CST names several zones
        return None
    from zoneinfo import ZoneInfo  # slow to import, and rarely needed

    try:
        return ZoneInfo(name)
    except KeyError:
        return None
