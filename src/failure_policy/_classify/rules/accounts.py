"""Wordings about the account: its standing, its rights and its credentials."""

from ..._model.values import Rule

_SHUT = (
    r"(has been|is|was) (temporarily |currently |permanently )?"
    r"(disabled|deactivated|suspended|banned|blocked|locked|restricted|terminated|on hold"
    r"|denied access)"
)
_KEY = r"(api[ _-]?key|token|credentials?|session|login|subscription key|access key)"

KNOWN = (
    Rule(
        "region",
        "permission_denied",
        r"not (available|supported) in your (country|region|location)",
        "This service is not available in your country",
    ),
    Rule(
        "account-disabled",
        "not_authenticated",
        r"disabled organization"
        rf"|account( \S+)? {_SHUT}"
        rf"|organization {_SHUT}"
        r"|workspace (has been|is) (deactivated|suspended)"
        rf"|your (project|user( id)?) {_SHUT}"
        r"|disabled in this account"
        r"|(^|: |your )access (was |has been )?(terminated|suspended)"
        r"|(you|account|user)\b.{0,80} (lacks?|not have) an? ([\w-]+ ){0,5}licen[cs]e\b"
        r"|(account|you) (is|are) not licensed"
        r"|must be a named user"
        r"|(membership|subscription) is (not )?active"
        r"|no active subscription"
        r"|(账[号户]|用户)已?被(封禁|禁用)",
        "This organization has been disabled",
        remedy="Have the vendor or an administrator restore the account, or use another.",
    ),
    Rule(
        "no-access-to-model",
        "model_unavailable",
        r"(not|n't) have access to (the |this )?model\b"
        r"|model\b.{0,200} or your? (\w+ )?(do not|don't|does not) have access"
        r"|model is marked by provider as legacy",
        "Project `p` does not have access to model `m`",
    ),
    Rule(
        "not-entitled",
        "permission_denied",
        r"(not|n't) have (the |sufficient |required |necessary )*permission"
        r"|(not|n't) have access to"
        r"|not authorized to"
        r"|(?<!basic: )access (is )?denied(?! due to invalid)"
        r"|not allowed to (access|push|use|perform|sample)"
        r"|is not permitted to"
        r"|is disabled for (this|your) (repository|account|org|resource)"
        r"|organization (has disabled|must be verified)"
        r"|(disabled|blocked) by (your|an?|the) (org|admin|polic)"
        r"|api has not been used in project"
        r"|use case details have not"
        r"|not accessible by"
        r"|insufficient (\w+ )?(permissions?|scopes?|privileges?)"
        r"|(missing|required) (required )?scopes?"
        r"|saml (enforcement|sso)"
        r"|can only be used (from (within|the)|with (the )?official|with claude)"
        r"|only authorized for use with"
        r"|(accept|updated) (the |our )?(\w+ )?terms\b"
        r"|must accept tos"
        r"|\bip( address)?( \S+)? is not (allowed|authorized|(allow|white)listed)"
        r"|must be a member of",
        "Resource not accessible by integration",
    ),
    Rule(
        "card-declined",
        "permission_denied",
        r"card (was|has been) declined",
        "Your card was declined",
        remedy="Use another card.",
    ),
    Rule(
        "repository-closed",
        "permission_denied",
        r"protected branch"
        r"|refusing to allow an? "
        r"|(remote|error): repository not found"
        r"|repository rule violations"
        r"|could not resolve to a repository"
        r"|repository (was|is) archived",
        "remote: Repository not found.",
    ),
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
        r"|token could not be (validated|refreshed)"
        r"|invalid or expired (\w+ )?(token|session)"
        r"|(make sure|ensure|check|verify) (that )?your api[ _-]?key( is (valid|correct)|\.?$)"
        r"|password authentication (was removed|is not supported)"
        r"|no longer accepts this session"
        r"|http basic: access denied"
        r"|authorization header is (badly|malformed|invalid)"
        r"|unregistered callers"
        r"|permission denied \((publickey|password|keyboard|gssapi)"
        r"|too many authentication failures"
        r"|令牌(无效|已过期|验证失败)"
        r"|无效的(令牌|密钥)",
        "Incorrect API key provided",
    ),
    Rule(
        "credential-ended",
        "not_authenticated",
        rf"{_KEY} (has |have |is |was )?(been )?expired"
        rf"|{_KEY} (has |have |is |was )?(been )?revoked"
        rf"|{_KEY} (has |have |is |was )?(been )?invalidated"
        r"|(failed to|unable to|could not|couldn't|cannot|can't|error|problem) refresh(ing)?"
        r" (\w+ ){0,3}(tokens?|credentials?|login|session)\b"
        r"|(token|o?auth|credentials?|login) refresh (\w+ )?(failed|error)"
        r"|sso session .{0,40}has expired"
        r"|refresh token (has|was) already"
        r"|api[ _-]?key (has been|is|was) (disabled|deactivated|deleted|blocked|suspended)"
        r"|(jwt|signature) (has |is )?expired"
        r"|error loading sso token",
        "OAuth token has expired",
    ),
    Rule(
        "credential-missing",
        "not_authenticated",
        r"(no|missing) (\w+ ){0,2}api[ _-]?key"
        r"|api[ _-]?key (is |was )?(missing|required|empty|not (set|found|provided|configured))"
        r"|(no|missing) (valid |basic |cached |stored )?([\w-]+ )?credentials"
        r"|credentials (are |were )?(missing|not (set|found|provided|configured))"
        r"|no (login|auth|(access|auth) token) (is |was )?(found|configured)"
        r"|no \w+ (is|are) (logged in|signed in|authenticated)"
        r"|(no|missing) (\w+ )?auth(entication|orization) (info|header|method|token)"
        r"|provide (an api key|\W{1,2}api_key)"
        r"|set an auth method"
        r"|resolve authentication method"
        r"|(locate|load|find) (the |your )?(default )?credentials"
        r"|locate authorization token"
        r"|: no token$"
        r"|could not read (username|password)"
        r"|not (logged|signed) in"
        r"|not authenticated"
        r"|(authentication|manual authorization) (is )?required"
        r"|requires? authentication"
        r"|(auth(entication)?|access) token (is |was )?(missing|required|not (set|found|provided))"
        r"|(login|sign-in) (is )?required"
        r"|an active account selected"
        r"|must (be authenticated|authenticate)"
        r"|(must|need to) be (logged|signed) in"
        r"|invalid auth method"
        r"|no auth type is selected"
        r"|(set|setting|missing)\b.{0,160}_api_key\b"
        r"|(set|missing) (the )?(gh|github|hf|npm)_token"
        r"|_api_key.{0,30} (not found|not set|is missing|is required|must be set)",
        "No API key found",
    ),
    Rule(
        "signed-out",
        "not_authenticated",
        r"(^|[.:,-] |please |out and |you must |need to )(log|sign) ?(back )?in (again|first)"
        r"|please re-?(authenticate|login)"
        r"|you('ve| have| are| were) (been )?(logged|signed) out",
        "Please log in again",
    ),
)

LOOSE = (
    Rule(
        "not-in-the-plan",
        "permission_denied",
        r"plan(, upgrade to| does not include)"
        r"|not (yet )?(included in|supported (by|on)|available (on|for|with|to)|enabled for)"
        r" (your|this|the) (\w+ ){0,2}(plan|subscription|account|org|team|tier|app|user|project)"
        r"|requires an? (\w+ ){1,2}(subscription|plan)"
        r"|free api access is not"
        r"|(account|you) (is|are) not (eligible|entitled)",
        "Tracing is not available on your current plan",
    ),
    Rule(
        "rights-needed",
        "permission_denied",
        r"(must have|needs?|requires) (admin|push|write) access"
        r"|must have admin rights"
        r"|(needs?|requires) (admin|root) privileges"
        r"|managed settings (allow|block)"
        r"|sandbox denied exec"
        r"|operation not (allowed|permitted)"
        r"|permission denied"
        r"|read-only file system"
        r"|sudo: a password is required",
        "connect: permission denied",
    ),
)

# Tools give this advice for a 403 too.
WRAPPERS = (
    Rule(
        "sign-in-advice",
        "not_authenticated",
        r"(failed to|unable to|not able to|could not) authenticate"
        r"|(re)?authentication (failed|fails|error|cancell?ed)"
        r"|error authenticating"
        r"|re-?authenticate"
        r"|failed to (log|sign) ?in"
        r"|(log|sign)(ging|ing)? ?in again"
        r"|(please|need to|must) (log|sign) ?in\b"
        r"|(run|running|use|in with):? .{0,20}\blogin\b"
        r"|(^\"?|(error|failed|daemon|status|reason|message|fatal|remote|[\"')\]]):? )"
        r"unauthorized([.,:;!]? |[.!\"]?$)"
        r"|(认证|鉴权|身份验证)失败",
        "Please run /login",
    ),
    Rule(
        "forbidden",
        "permission_denied",
        r"(^|: |\(|(access|request|\") is )forbidden\b"
        r"|(^|: )denied: "
        r"|(disallowed|request blocked) by",
        "Error: forbidden",
    ),
)
