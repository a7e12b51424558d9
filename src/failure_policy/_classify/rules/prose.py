"""What agent CLIs print where they also print a model's answer.

A model can write any of these words, so in result text they count only at the start of a line.
"""

from ..._model.values import Rule

# A line that opens like this is the tool's, and every table may read the rest of it.
CLOSING_ERROR = (
    r"(failed to authenticate\. |\[)?api error\b|(unexpected error: )?litellm\.\w+:"
    r"|(llm provider|network|unknown) error: |ran into this error( trying to \w+)?: "
    r"|error code: [45]\d\d\b|\{\"status\": ?\"error\"|connection error\.$|request timed out\.$"
)
OPENERS = (
    rf"{CLOSING_ERROR}|error( during \w+)?: |failed to authenticate[.:] "
    r"|(provider|connection|request|execution) (error|failed): "
)

# These shapes are the tool's only where they are the whole result. A model that quotes one of
# them introduces it first, so the head of the message may not read like narration.
_HEAD = (
    r"(?!(the|this|that|it|its|i|we|an?|when|if|on|in)\b(?! (request|response) (exceeds|s|w)))"
    r"[a-z]((?! you've | you're | says | prints | shows )[^`*\":·∙]){8,160}"
)
LONE_OPENERS = (
    rf"{_HEAD} [·∙] (?!resets )"  # Claude Code's "what happened · what to do"
    rf"|{_HEAD}( —|\.) (please )?(run /\w|run `claude|check (your|for a)|try again\.)"
    rf"|{_HEAD}\. (please )?(ask|contact) (your|an) [\w' ]{{0,20}}admin"
    rf"|{_HEAD} \((e[a-z_]{{5,}}|connectionrefused)\)(\.|$)"
    rf"|{_HEAD} (before|no) (a |producing a )?response( was produced)?(\.|$)"
    r"|claude code (can't|cannot|is unable|(on \w+ )?requires) |api returned |cloud gateway "
    r"|the api provider (has|timed) |your (account (is|does)|organization's) |--[a-z-]+ "
    r"|[45]\d\d \{"
)

_END = r"(?= ?($|[.,:·∙|(!—-]| for | resets? ))"

PROSE = (
    Rule(
        "hit-your-limit",
        "quota_exhausted",
        r"you('ve| have)? (hit|reached|used|exceeded) your"
        r" (?![\w ]*(rate|context|turn) limit)([\w'.-]+ ){0,5}(limits?|budget|cap|quota"
        rf"|allowance)({_END}| set )"
        rf"|you('re| are) out of ([\w-]+ ){{0,2}}(usage|credits|messages){_END}",
        "You've hit your session limit · resets 9:30pm (UTC)",
    ),
    Rule(
        "limit-reached",
        "quota_exhausted",
        rf"^([\w.-]+ ){{0,3}}(usage|weekly|session|\d+-hour|opus|sonnet) limit reached{_END}"
        r"|^(?!.{0,30}(rate|context|turn|token) limit)([\w.-]+ ){1,3}limit reached [·∙]"
        rf"|credit balance is too low{_END}"
        rf"|^spend limit reached{_END}"
        r"|^insufficient credits with"
        r"|^please add credits to your account, then"
        rf"|^your seat type doesn't include (\w+ )?usage( credits)?{_END}"
        r"|^your ([\w']+ )?usage (allocation has been disabled by|limit is set to \$)"
        rf"|^your (org|workspace) is out of (usage|credits){_END}"
        rf"|^[\w.]+( [\w.]+){{0,3}} requires usage credits{_END}",
        "5-hour limit reached ∙ resets 3pm",
    ),
    Rule(
        "key-refused",
        "not_authenticated",
        r"could not resolve authentication method\."
        r"|invalid api key\.?$"
        r"|oauth token (has expired|(has been )?revoked)(\.?$|\. please)"
        r"|failed to refresh oauth token:",
        "OAuth token has expired. Please obtain a new token.",
    ),
    Rule(
        "scope-missing",
        "permission_denied",
        r"oauth token does not meet scope requirement"
        rf"|^this service is disabled for your org{_END}"
        rf"|^[\w ]{{3,30}} disabled by your organization's policy{_END}",
        "OAuth token does not meet scope requirement: user:inference",
    ),
    Rule(
        "model-refused",
        "model_unavailable",
        r"there's an issue with the selected model"
        r"|[\w. ]{3,30} is not available with the \w+ \w+ plan"
        r"|model ['\"]\S+['\"] (is )?not (found|available|a recognized)"
        r"|claude [\w. ]{3,30} is no longer available",
        "There's an issue with the selected model (m-1).",
    ),
    Rule(
        "prompt-refused",
        "request_too_large",
        rf"prompt is too long{_END}"
        rf"|(request|image|pdf)( was| is)? too large{_END}"
        r"|input is too long for requested model"
        r"|unable to resize image"
        rf"|^autocompact is thrashing{_END}"
        r"|an image in the conversation exceeds"
        r"|model \S+ has hit a token limit!",
        "Prompt is too long",
    ),
    Rule(
        "reflections-spent",
        "run_limit_reached",
        r"only \d+ reflections allowed, stopping|^max number of steps reached: \d",
        "Only 3 reflections allowed, stopping.",
    ),
    Rule("no-model-set", "invalid_configuration", r"^llm not set$", "LLM not set"),
    Rule(
        "high-load",
        "overloaded",
        r"[\w. ]{3,30} is experiencing high load",
        "Opus is experiencing high load",
    ),
    Rule("no-answer-in-time", "timed_out", rf"^request timed out{_END}", "Request timed out."),
    Rule(
        "no-connection",
        "transport",
        r"^unable to connect to (api|anthropic)"
        r"|^couldn't connect through your proxy"
        r"|^connection (refused|error|dropped|lost)( —|\.?$)"
        r"|^peer closed connection without sending"
        r"|^ssl certificate error \(",
        "Unable to connect to API (ECONNRESET)",
    ),
)
