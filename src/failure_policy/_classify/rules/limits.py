"""Wordings about the account's limits: a rate that lifts in moments, or a quota that does not."""

from ..._model.values import Rule

_SPENT = (
    r"(has been |have been |has |have |was |is |are )?"
    r"(exceeded|exhausted|reached|depleted|used up|hit|run out|(is|are) spent)"
)

KNOWN = (
    Rule(
        "not-the-plan",
        "rate_limited",
        r"not your usage limit|temporarily limiting requests|rate-limited upstream",
        "Server is temporarily limiting requests (not your usage limit)",
    ),
    Rule(
        "daily-or-longer-limit",
        "quota_exhausted",
        r"(requests?|tokens?|models|messages?|calls?)[ _-]?per[ _-]?(day|week|month)"
        r"|\S*perday"
        r"|daily(requests?|tokens?|limit|quota)"
        r"|limit_rpd\b"
        r"|[rt]pd\b.{0,20}limit"
        r"|daily( [\w-]+){0,3} (limit|quota|allowance|allocation|cap|count exceeded)s?\b"
        r"|weekly( [\w-]+){0,3} (limit|quota|allowance|cap)s?\b"
        r"|monthly( [\w-]+){0,3} (limit|quota|allowance|cap|budget|credits)s?\b"
        r"|for metric.{0,200}limit: 0\b"
        r"|calls / month"
        r"|limit\b.{0,20}\d[\w ]{0,12} per (day|week|month)\b"
        r"|(reached|limit) for th(is|e) (day|week|month)\b"
        r"|today's (\w+ )?(limit|quota)"
        r"|(reached|used all|no more) .{0,50}(for|requests|messages) today"
        r"|(reached|used all|no more) .{0,50}(for|requests|messages) this (week|month)",
        "Rate limit reached on tokens per day (TPD)",
    ),
    Rule(
        "limit-of-a-minute",
        "rate_limited",
        r"(requests?|tokens?|models|calls?|units)[ _-]?per[ _-]?(min|sec)"
        r"|\S*perminute"
        r"|quota.{0,600}please retry in \d+(\.\d+)?m?s"
        r"|quota will reset after ([1-4]m)?\d+(\.\d+)?s"
        r"|[rt]pm\b.{0,20}(limit|exceeded|exhausted)"
        r"|qps\b.{0,20}limit"
        r"|calls / minute",
        "Quota exceeded for requests per minute",
    ),
    Rule(
        "plan-limit",
        "quota_exhausted",
        rf"usage (limits?|cap|quota|window) {_SPENT}"
        r"|(hit|reached|exceeded|exhausted) (your|the|its|their) ([\w'()-]+ ){0,3}usage"
        r" (limit|cap|quota)"
        r"|out of ([\w-]+ ){0,2}(usage|credits?|quota|funds|messages|budget)\b"
        r"|free (usage|tier|quota|credits?|trial|promotion) (\w+ ){0,4}"
        r"(exceeded|exhausted|ended|expired|discontinued)"
        r"|exhausted your (capacity|[\w ]{0,20}quota)"
        r"|(limit|quota|usage) .{0,30}billing (cycle|period)"
        r"|not included in your \w+ usage"
        r"|(requires|uses) usage credits"
        r"|(usage credits|extra usage) (is |are )?required"
        r"|usage (allocation has been disabled|limit is set to)"
        r"|draws? from (your )?extra usage"
        r"|premium requests? (allowance|limit|quota)"
        r"|used (up |all |100% )(of )?(your|the|its|included) (\w+ ){0,2}"
        r"(requests|credits|messages|usage)"
        r"|no remaining (\w+ )?(requests|credits|messages|quota)"
        r"|your (\w+ ){0,2}(trial|subscription|plan) (has |is )?(expired|ended|lapsed|inactive)"
        r"|(trial|plan's) (\w+ )?limit (has been )?(reached|exceeded)"
        r"|exceeded .{0,40} for the free (trial|tier|plan)"
        r"|使用上限"
        r"|套餐已到期",
        "You have reached your specified API usage limits",
    ),
    Rule(
        "no-credit",
        "quota_exhausted",
        r"(?<!key or )insufficient (\w+ )?(balance|credits?|quota)"
        r"|balance (is )?((too )?low|insufficient|not enough|exhausted|depleted|negative)"
        rf"|credits? {_SPENT}"
        r"|(any|enough|more|available|have no|has no|no usable) credits\b"
        r"|no credits (remaining|left|available)"
        r"|(add|valid|requires?|no|update|without)( an?| your)? payment (method|instrument)"
        r"|valid credit card"
        r"|please (recharge|top up)"
        r"|in arrears"
        r"|(not enough|has no|have no|no remaining|positive|overdue) balance"
        r"|billing (is not|must be|to be) (enabled|active)"
        r"|payments? (has failed|have failed|is past due)"
        r"|unpaid invoice"
        r"|余额不足"
        r"|欠费"
        r"|额度(不足|已用|用尽|已耗尽)"
        r"|配额(不足|已用|用尽|已耗尽)",
        "Your credit balance is too low",
    ),
    Rule(
        "spend-cap",
        "quota_exhausted",
        r"(reach|exceed|hit)\w* .{0,60}(spend(ing)?|billing|credit) limit"
        r"|spend(ing)? cap\b"
        rf"|(spend(ing)?|billing|credit|key)( hard)? limit {_SPENT}"
        rf"|budget {_SPENT}"
        r"|(exceed(ed|s)?|crossed) ?([\w']+ ){0,2}budget",
        "Key limit exceeded (total limit)",
    ),
    Rule(
        "throttled",
        "rate_limited",
        r"(exceed(ed|s)?|hit|reached) ([\w'-]+ ){0,5}rate[ -]?limit"
        r"|rate[ -]?limits? (has been |was |is |already )?(exceeded|reached|hit)"
        r"|(are|were|was|been|being|has) rate[ -]?limited"
        r"|(are|were|was|been|being) throttled"
        r"|too many (concurrent |simultaneous |parallel )(requests|connections)"
        r"|too many tokens, please wait"
        r"|toomanyrequests"
        r"|abuse detection"
        r"|(submitted|requests|messages|increased) too (quickly|fast|frequently)"
        r"|request (frequency|rate (is )?too high)"
        r"|reduce your request rate"
        r"|sending too many"
        r"|rate exceeded"
        r"|concurren(cy|t requests?) limit"
        r"|频繁"
        r"|并发数过高"
        r"|[速频]率(限制|超限)",
        "You have exceeded a secondary rate limit",
    ),
    Rule(
        "quota-spent",
        "quota_exhausted",
        rf"quota (limit )?{_SPENT}"
        r"|over (its|your) \w* ?quota"
        r"|(exceeded|reached|exhausted) (your|the|its) ([\w-]+ ){0,3}quota"
        r"|have no quota",
        "Quota exceeded. Check your plan and billing details.",
    ),
)

LOOSE = (
    Rule(
        "payment-asked",
        "quota_exhausted",
        r"payment required"
        r"|(add|buy|purchase|top up|requires paid) (more |your )?credits"
        r"|upgrade (your plan )?to continue"
        r"|(check your (plan and )?|no active )billing"
        r"|(your|plan|plan's|today's|the set) (\w+ ){0,2}(usage|inference|model) limit"
        r"|(no|enough) (tokens|points) left"
        r"|not have an active \w+ subscription"
        r"|剩余额度",
        "Add credits to continue",
    ),
    Rule(
        "plan-spent",
        "quota_exhausted",
        rf"(plan|subscription|tier|\d-(hour|day)) limits? {_SPENT}"
        rf"|(plan|\d-(hour|day)) cap {_SPENT}"
        rf"|included usage {_SPENT}"
        rf"|your (\w+ )?allowance {_SPENT}"
        rf"|limit (for|of|on) your (\w+ )?(plan|subscription|tier) {_SPENT}"
        r"|(reached|hit|out of) .{0,30} (for|of|on) your (\w+ )?(plan|subscription|tier)\b",
        "Plan limit exceeded",
    ),
    Rule(
        "rate-limit-mentioned",
        "rate_limited",
        r"too many requests"
        r"|(^|: |request |is |provider )rate[ -]?limit(ed\b| error|$)"
        r"|over rate limit"
        r"|resource has been exhausted"
        r"|resource exhausted\. please try",
        "Error: rate limited",
    ),
)
