"""Wordings about the request: its form, its size, its model and its content."""

from ..._model.values import Rule

BAD_ARGUMENTS = (
    Rule(
        "bad-argument",
        "malformed_call",
        r"unknown (shorthand |global )?(flag|option|argument|(sub)?command|switch|json field)"
        r"|unrecogni[sz]ed (argument|option|flag|(sub)?command)"
        r"|unexpected (extra )?argument ['\"(`-]"
        r"|no such (option|command)"
        r"|(invalid|illegal|bad) option"
        r"|invalid flag\b"
        r"|flag provided but not defined"
        r"|option \S+ is unknown"
        r"|invalid choice"
        r"|error: argument \S+:"
        r"|invalid value (for |\S+ for )['\"]?(-|[a-z]+ \.\.\.)"
        r"|is not a (git|docker) command",
        "error: unexpected argument '--fast' found",
    ),
    Rule(
        "missing-argument",
        "malformed_call",
        r"arguments are required"
        r"|required (arguments|flag\(s\)|option)"
        r"|missing (required )?(argument|option|operand|(sub)?command)s?\b"
        r"|(needs|requires) (an|at least \d+) arg"
        r"|argument missing"
        r"|accepts (at most )?\d+ arg"
        r"|(too many|not enough) arguments\b"
        r"|(switch|option) \S+ requires a value"
        r"|value is required for",
        "the following arguments are required: path",
    ),
    Rule(
        "bad-field",
        "malformed_call",
        r"unknown parameter|unrecogni[sz]ed request argument",
        "Unknown parameter: 'speed'",
    ),
)

RULES = (
    Rule(
        "context-overflow",
        "request_too_large",
        r"(prompt|input|conversation|context|message|body|request|length)s?"
        r" (you \w+ )?(is |was )?too long"
        r"|maximum (context|prompt|input) (length|size|window)"
        r"|ran out of room"
        r"|exceed(s|ed)? ([\w']+ ){0,4}context (window|length|size|limit)"
        r"|context (window|length|size|limit) (\w+ ){0,3}(exceeded|reached|full|overflow)"
        r"|token count .{0,30}exceeds"
        r"|input tokens? exceed"
        r"|exceeded model token limit"
        r"|(longer|greater|larger) than the (model's )?(maximum|context)"
        r"|too many (total|input) "
        r"|reduce the length of"
        r"|context exceeds the"
        r"|range of input length"
        r"|tokens? limit exceeded for request"
        r"|reached its context window"
        r"|too much media"
        r"|(prompt|input)( length)? exceeds (the )?(\w+ )?limit"
        r"|too many tokens in\b",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ),
    Rule(
        "too-large",
        "request_too_large",
        r"(request|payload|entity|body|image|file|pdf|diff|prompt|input)( is"
        r"| was)? too[ _](large|big)"
        r"|exceed(s|ed) (the )?(\d+ ?\w+ )?maximum(?!"
        r" (number of )?(retries|attempts|turns|requests|rate|budget|usage|time|concurren"
        r"|allowed (rate|time)))"
        r"|dimensions exceed"
        r"|argument list too long"
        r"|file size limit of"
        r"|payload size exceeds",
        "Request too large for this model on tokens per min",
    ),
    Rule(
        "content-blocked",
        "safety_refusal",
        r"content[ _](filter|management policy|policy|moderation|exists risk)"
        r"|violat\w+ (of )?(our |the )?(\w+ )?(usage|acceptable use) (polic|guideline)"
        r"|(was|been|is) flagged (for|as|by)"
        r"|(prompt|response|output) was (blocked|filtered)"
        r"|(blocked|rejected) by (the |an? |our )?(guardrail|moderation)"
        r"|safeguards (flagged|stopped)"
        r"|nsfw content"
        r"|safety (settings|system|filter|measures|policy|check)"
        r"|blocked (due to|by|for) (safety|recitation|prohibited)"
        r"|(inappropriate|contains? sensitive|violative( \w+)?) content"
        r"|model refused"
        r"|can't help with this"
        r"|legal/aup"
        r"|敏感内容",
        "Output blocked by content filtering policy",
    ),
    Rule(
        "no-such-model",
        "model_unavailable",
        r"\bmodel(?! (provider|metadata|access))(s/\S+|:? \S+)? (is |was )?not"
        r" (found|available|supported|enabled)"
        r"|\bmodel(:? \S+)? (does not|doesn't) exist"
        r"|\bmodel( \S+)? is (currently )?unavailable"
        r"|\bmodel( \S+)? (has been|is|was) (decommissioned|deprecated|retired|no longer)"
        r"|(unknown|unsupported|invalid|no such) model\b"
        r"|not a valid model"
        r"|model identifier is invalid"
        r"|issue with the selected model"
        r"|no (default )?model (available|found)"
        r"|no models loaded"
        r"|no endpoints found"
        r"|no allowed providers"
        r"|(not|unable to) find (the )?model\b"
        r"|model\b.{0,40} reached (its|the) end of"
        r"|not a recognized model"
        r"|model name is (invalid|not valid)"
        r"|not support this model"
        r"|model requires a newer"
        r"|(^|: |^\d{3} )model: \S+$"
        r"|deployment for this resource does not exist"
        r"|模型不存在"
        r"|cannot use this model"
        r"|on-demand throughput isn't supported"
        r"|selected model is (currently )?(unavailable|not available)"
        r"|is no longer available\. please switch"
        r"|requested entity was not found",
        "The model `m-1` does not exist",
    ),
    Rule(
        "run-limit",
        "run_limit_reached",
        r"(reached|exceeded|hit) (the )?max(imum)?"
        r" (\w+ ){0,2}(turns|budget|steps|iterations)"
        r"|exceeded usd budget"
        r"|session turns exceeded"
        r"|max(imum)? (number of )?(turns|steps|iterations)( \(\d+\))? (reached|exceeded)"
        r"|stopped due to (max|iteration limit)"
        r"|reached without hitting a stop condition"
        r"|output token maximum"
        r"|token budget exhausted"
        r"|(turn|step|thread|iteration|reflection)s? limit (reached|exceeded)",
        "Reached max turns (3)",
    ),
)

GENERIC = (
    Rule(
        "invalid-request",
        "malformed_call",
        r"bad request"
        r"|invalid (argument|value|parameter|request|setting source)"
        r"|unsupported (value|parameter)"
        r"|url rejected: malformed"
        r"|must be provided"
        r"|requires a valid"
        r"|cannot be used (with|together)"
        r"|mutually exclusive"
        r"|not (in )?a git (directory|repository)"
        r"|input should be"
        r"|improperly formed request",
        "Request contains an invalid argument.",
    ),
    Rule(
        "flag-misused",
        "malformed_call",
        r"(^|: )--\w[\w-]* .{0,60}(must|takes|requires|conflict|is not|can only|cannot"
        r"|only works)"
        r"|requires --\w"
        r"|cannot use (both )?--\w"
        r"|^\S*sh: .{0,40}syntax error",
        "Error: --schema must be a JSON object",
    ),
    Rule(
        "unusable-input",
        "malformed_call",
        r"no (conversation|session|thread) (found )?with"
        r"|only whitespace"
        r"|no (input|prompt) provided"
        r"|pdf\b.{0,30} (password protected|not valid)"
        r"|image\b.{0,30} could not be processed"
        r"|stdin is not a (terminal|tty)"
        r"|input device is not a tty"
        r"|isn't available with thinking",
        "No conversation found with session ID: 1",
    ),
)

TRAILERS = (
    Rule(
        "usage-text",
        "malformed_call",
        r"^usage: "
        r"|^positionals:"
        r"|try '.{0,60}(--help|-h)'"
        r"|(see|run) '.{0,60}--help'",
        "Usage: tool [OPTIONS]",
    ),
)
