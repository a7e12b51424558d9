"""Wordings about the account: its limits, its rights and its credentials."""

from ..._model.values import Rule

_LIMITS = (
    Rule(
        "not-the-plan",
        "rate_limited",
        r"not your usage limit"
        r"|temporarily limiting requests"
        r"|rate-limited upstream",
        "Server is temporarily limiting requests (not your usage limit)",
    ),
    Rule(
        "daily-or-longer-limit",
        "quota_exhausted",
        r"(requests?|tokens?|models|messages?|calls?)[ _-]?per[ _-]?(day|week|month)"
        r"|limit_rpd\b"
        r"|\b[rt]pd\b.{0,20}limit"
        r"|daily( [\w-]+){0,3} (limit|quota|allowance|allocation|cap)\b"
        r"|weekly( [\w-]+){0,3} (limit|quota|allowance|cap)\b"
        r"|monthly( [\w-]+){0,3} (limit|quota|allowance|cap|budget|credits)\b"
        r"|for metric.{0,200}limit: 0\b"
        r"|calls / month"
        r"|limit\b.{0,20}\d[\w ]{0,12} per (day|week|month)\b"
        r"|(reached|limit) for (this|the) (day|week|month)\b",
        "Rate limit reached on tokens per day (TPD)",
    ),
    Rule(
        "limit-of-a-minute",
        "rate_limited",
        r"(requests?|tokens?|models|calls?)[ _-]?per[ _-]?(min|sec)"
        r"|quota.{0,600}please retry in \d+(\.\d+)?m?s"
        r"|quota will reset after ([1-4]m)?\d+(\.\d+)?s"
        r"|\b[rt]pm\b.{0,20}(limit|exceeded|exhausted)"
        r"|calls / minute"
        r"|units per second",
        "Quota exceeded for requests per minute",
    ),
    Rule(
        "plan-limit",
        "quota_exhausted",
        r"usage (limits?|cap|quota|window) (has been |was |is )?(reached|exceeded|exhausted)"
        r"|(hit|reached|exceeded|exhausted) (your|the|its) ([\w'-]+ ){0,3}usage"
        r" (limit|cap|quota)"
        r"|out of ([\w-]+ ){0,2}(usage|credits?|quota|funds|messages)\b"
        r"|free (usage|tier|quota|credits?|trial)"
        r" (\w+ ){0,4}(exceeded|exhausted|ended|expired)"
        r"|exhausted your (capacity|[\w ]{0,20}quota)"
        r"|billing cycle"
        r"|not included in your \w+ usage"
        r"|usage credits (are )?required"
        r"|uses usage credits"
        r"|使用上限"
        r"|套餐已到期"
        r"|extra usage is required"
        r"|premium requests? (allowance|limit|quota)"
        r"|used all (of )?your (\w+ ){0,2}(requests|credits|messages)"
        r"|used (all|100%) of your (\w+ )?usage"
        r"|no remaining (\w+ )?(requests|credits|messages|quota)"
        r"|(trial|subscription|plan) has (expired|ended|lapsed)"
        r"|(trial|plan's) (\w+ )?limit (has been )?(reached|exceeded)"
        r"|exceeded .{0,40} for the free (trial|tier|plan)",
        "You have reached your specified API usage limits",
    ),
    Rule(
        "no-credit",
        "quota_exhausted",
        r"(?<!key or )insufficient (\w+ )?(balance|credits?|funds|quota)"
        r"|balance (is )?(too low|insufficient|not enough|exhausted|depleted|negative)"
        r"|credits? (are |is |have been |has been )?(depleted|exhausted|used up)"
        r"|(any|enough|more|available|have no|has no) credits\b"
        r"|no credits (remaining|left|available)"
        r"|credit limit"
        r"|payment (required|method|instrument)"
        r"|please (recharge|top up)"
        r"|in arrears"
        r"|(not enough|has no|have no) balance"
        r"|billing (is not|must be) (enabled|active)"
        r"|payments? (has|have) failed"
        r"|unpaid invoice"
        r"|余额不足"
        r"|欠费"
        r"|额度(不足|已用)",
        "Your credit balance is too low",
    ),
    Rule(
        "spend-cap",
        "quota_exhausted",
        r"spend(ing)? (limit|cap)"
        r"|key limit exceeded"
        r"|billing (hard )?limit"
        r"|budget (has been |was |is )?(exceeded|exhausted|reached)"
        r"|(exceed(ed|s)?|crossed) ?([\w']+ ){0,2}budget",
        "Key limit exceeded (total limit)",
    ),
    Rule(
        "throttled",
        "rate_limited",
        r"(exceed(ed|s)?|hit|reached) ([\w'-]+ ){0,5}rate[ -]?limit"
        r"|rate[ -]?limit (has been |was |is |already )?(exceeded|reached|hit)"
        r"|(are|were|was|been|being|has) rate[ -]?limited"
        r"|(are|were|was|been|being) throttled"
        r"|too many (concurrent |simultaneous |parallel )?(requests|tokens, please wait)"
        r"|toomanyrequests"
        r"|abuse detection"
        r"|(submitted|requests|messages) too (quickly|fast|frequently)"
        r"|request frequency"
        r"|request rate (is )?too high"
        r"|reduce your request rate"
        r"|sending too many"
        r"|rate exceeded"
        r"|concurren(cy|t requests?) limit"
        r"|请求过于频繁"
        r"|并发数过高"
        r"|速率限制",
        "You have exceeded a secondary rate limit",
    ),
    Rule(
        "quota-spent",
        "quota_exhausted",
        r"quota (has been |has |was |is )?(exceeded|exhausted|reached|used up)"
        r"|over (its|your) \w* ?quota"
        r"|(exceeded|reached|exhausted) (your|the|its) ([\w-]+ ){0,3}quota"
        r"|have no quota",
        "Quota exceeded. Check your plan and billing details.",
    ),
)

_SHUT = (
    r"(has been|is|was) (temporarily )?"
    r"(disabled|deactivated|suspended|banned|blocked|locked|restricted|on hold)"
)

_RIGHTS = (
    Rule(
        "region",
        "permission_denied",
        r"(country|region|territory|location) (is )?not supported"
        r"|unsupported (countr|region)"
        r"|not (available|supported) in your (country|region|location)",
        "User location is not supported",
    ),
    Rule(
        "account-disabled",
        "permission_denied",
        r"disabled organization"
        rf"|account {_SHUT}"
        rf"|organization {_SHUT}"
        rf"|project {_SHUT}"
        rf"|your user( id)? {_SHUT}"
        r"|is disabled for (this|your) (repository|account|org)"
        r"|organization has disabled"
        r"|organization must be verified"
        r"|access (was|has been) (terminated|suspended)"
        r"|(disabled|blocked) by (your|an?|the) (org|admin|polic)",
        "This organization has been disabled",
    ),
    Rule(
        "not-entitled",
        "permission_denied",
        r"(not|n't) have (the |sufficient |required |necessary )*permission"
        r"|(not|n't) have access to"
        r"|not authorized to"
        r"|(?<!basic: )access (is )?denied(?! due to invalid)"
        r"|not allowed to (access|push|use|perform|sample)"
        r"|not granted (you )?access"
        r"|lacks (the required|permission)"
        r"|operation not allowed"
        r"|api has not been used in project"
        r"|use case details have not"
        r"|managed settings (allow|block)"
        r"|not accessible by"
        r"|insufficient (\w+ )?(permissions?|scopes?|privileges?)"
        r"|scope requirement"
        r"|(missing|required) (required )?scopes?"
        r"|permission to \S+ denied"
        r"|saml enforcement"
        r"|plan, upgrade to"
        r"|not included in your (\w+ )?(plan|subscription)"
        r"|is not permitted to"
        r"|can only be used (from|with)(?! -)"
        r"|only authorized for use with"
        r"|to the resource is denied"
        r"|not (yet )?available for this (subscription|plan|account)"
        r"|(accept|updated) (the |our )?(\w+ )?terms\b"
        r"|requires an? (\w+ ){1,2}subscription"
        r"|(must have|needs?|requires) (admin|push|write) access"
        r"|(must have|needs?|requires) (admin|root) privileges"
        r"|must have admin rights"
        r"|access .{0,20}not granted"
        r"|does not allow access"
        r"|\bip( address)?( \S+)? is not (allowed|authorized|(allow|white)listed)"
        r"|not enabled for (your|this) (org|account|plan|team)"
        r"|(account|you) (is|are) not (eligible|licensed|entitled)"
        r"|must be a member of"
        r"|no active subscription"
        r"|sudo: a password is required",
        "Resource not accessible by integration",
    ),
    Rule(
        "repository-closed",
        "permission_denied",
        r"protected branch"
        r"|refusing to allow an? "
        r"|remote: repository not found"
        r"|repository rule violations"
        r"|repository (was|is) archived",
        "remote: Repository not found.",
    ),
)

_KEY = r"(api[ _-]?key|token|credentials?|session|login|subscription key|access key)"

_CREDENTIALS = (
    Rule(
        "credential-refused",
        "not_authenticated",
        r"(invalid|incorrect|wrong|expired|malformed|unknown) (x-)?api[ _-]?key"
        r"|invalid (\w+ )?(credentials|subscription key|username or (password|token))"
        r"|invalid (access|bearer|auth|authentication|oauth|refresh|api) token"
        r"|bad credentials"
        r"|credentials? (is|are) (invalid|not valid|incorrect)"
        r"|api[ _-]?key\S{0,40}( \S+)?"
        r" (is |was )?(not (valid|correct|recogni[sz]ed)|invalid|incorrect|reported as leaked)"
        r"|token (included in the request )?is (invalid|not valid|no longer valid|expired)"
        r"|token could not be validated"
        r"|invalid or expired (\w+ )?(token|session)"
        r"|(make sure|ensure|check|verify) (that )?your api[ _-]?key is (valid|correct)"
        r"|support for password authentication was removed"
        r"|no longer accepts this session"
        r"|http basic: access denied"
        r"|permission denied \(publickey",
        "Incorrect API key provided",
    ),
    Rule(
        "credential-ended",
        "not_authenticated",
        rf"{_KEY} (has |have |is |was )?(been )?expired"
        rf"|{_KEY} (has |have |is |was )?(been )?revoked"
        rf"|{_KEY} (has |have |is |was )?(been )?invalidated"
        r"|token could not be refreshed"
        r"|(failed|unable) to refresh (\w+ ){0,2}(token|credentials)"
        r"|token refresh failed"
        r"|refresh token (has|was) already"
        r"|api[ _-]?key (has been|is|was) (disabled|deactivated|deleted)"
        r"|(jwt|signature) (has |is )?expired"
        r"|error loading sso token",
        "OAuth token has expired",
    ),
    Rule(
        "credential-missing",
        "not_authenticated",
        r"(no|missing) (\w+ ){0,2}api[ _-]?key"
        r"|api[ _-]?key (is |was )?(missing|required|not (set|found|provided|configured))"
        r"|\b(no|missing) (valid |basic )?(\w+ )?credentials"
        r"|(no|missing) (\w+ )?auth(entication|orization) (info|header|method)"
        r"|(set|provide) an? (api key|auth method)"
        r"|resolve authentication method"
        r"|(locate|load|find) (the |your )?(default )?credentials"
        r"|could not read (username|password)"
        r"|not (logged|signed) in"
        r"|not authenticated"
        r"|authentication (is )?required"
        r"|requires authentication"
        r"|(auth(entication)?|access) token (is |was )?(missing|required|not (set|found|provided))"
        r"|(login|sign-in) (is )?required"
        r"|an active account selected"
        r"|must be logged in"
        r"|invalid auth method"
        r"|api_key client option"
        r"|\b(set|setting|missing)\b.{0,160}_api_key\b"
        r"|\b(set|missing) (the )?(gh|github|hf|npm)_token"
        r"|_api_key.{0,30} (not found|not set|is missing|is required)",
        "No API key found",
    ),
)

RULES = (*_LIMITS, *_RIGHTS, *_CREDENTIALS)

# Tools give this advice for a 403 too, so a status outranks it.
GENERIC = (
    Rule(
        "sign-in-advice",
        "not_authenticated",
        r"(failed to|unable to|could not) authenticate"
        r"|authentication (failed|fails|error)"
        r"|error authenticating"
        r"|re-?authenticate"
        r"|failed to (log|sign) ?in"
        r"|(log|sign)(ging|ing)? ?in again"
        r"|(please|need to|must) (log|sign) ?in\b"
        r"|(run|use|with):? .{0,20}\blogin\b"
        r"|(^|: |\()unauthorized\b",
        "Please run /login",
    ),
    Rule(
        "rate-limit-mentioned",
        "rate_limited",
        r"(^|: )rate[ -]?limit(ed| error)\b"
        r"|resource has been exhausted"
        r"|is rate-limited"
        r"|resource exhausted\. please try",
        "Error: rate limited",
    ),
    Rule(
        "denied",
        "permission_denied",
        r"permission denied"
        r"|operation not permitted"
        r"|(^|: |\(|is )forbidden\b"
        r"|read-only file system",
        "connect: permission denied",
    ),
)
