"""Wordings about the request: its form, its size, its model and its content."""

from ..._model.values import Rule

# What an argument parser says, before the command has done anything.
USAGE = (
    Rule(
        "bad-argument",
        "malformed_call",
        r"unknown (shorthand |global |long |short )?(flag|option|argument|(sub)?command|switch"
        r"|json field)"
        r"|unrecogni[sz]ed (argument|option|flag|(sub)?command)"
        r"|(unexpected (extra )?|found )argument ['\"(`-]"
        r"|no such (option|command)"
        r"|(invalid|illegal|bad) option"
        r"|invalid flag\b"
        r"|(invalid|incorrect|wrong|bad) invocation"
        r"|(invalid|incorrect|bad) command([ -]line| ['\"`])"
        r"|invalid subcommand"
        r"|(invalid|incorrect) usage(:|\.?$| of)"
        r"|flag provided but not defined"
        r"|option \S+ is unknown"
        r"|invalid choice"
        r"|error: argument \S+:"
        r"|invalid value (for |\S+ for )['\"]?([<\[-]|[a-z]+ \.\.\.)"
        r"|is not a (git|docker) command",
        "error: unexpected argument '--fast' found",
    ),
    Rule(
        "missing-argument",
        "malformed_call",
        r"arguments are required"
        r"|required (arguments|flag\(s\)|option)"
        r"|missing (required )?(argument|option|operand|(sub)?command)s?\b"
        r"|(needs|requires) (an|at least \d+|exactly \d+) arg"
        r"|argument missing"
        r"|accepts (at most )?\d+ arg"
        r"|(too many|not enough|wrong number of) arguments\b"
        r"|(switch|option) \S+ requires a value"
        r"|value is required for",
        "the following arguments are required: path",
    ),
)

KNOWN = (
    Rule(
        "bad-field",
        "malformed_call",
        r"(unknown|unsupported) parameter",
        "Unknown parameter: 'speed'",
    ),
    Rule(
        "context-overflow",
        "request_too_large",
        r"(prompt|input|conversation|context|message)s? (you \w+ )?(is |was )?too long"
        r"|maximum (context|prompt|input|model) (length|size|window)"
        r"|ran out of room"
        r"|reduce the length of"
        r"|range of input length"
        r"|must be at least 1, got -"
        r"|tokens \+ \W?max_new_tokens",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ),
    Rule(
        "too-large",
        "request_too_large",
        r"(request|payload|entity|body|image|file|pdf|diff|prompt|input)( is| was)?"
        r" too (large|big)"
        r"|message larger than max"  # gRPC calls this RESOURCE_EXHAUSTED, and a gateway 429
        r"|argument list too long"
        r"|(command line|filename or extension|input line) is too long"
        r"|exceeds .{0,30}(size limit of|allowed size)"
        r"|query returned more than \d"
        r"|(limited to|up to) an? \S+ (blocks? )?range\b"
        r"|max(imum)? (\[from, to\] )?blocks? (range|distance)"
        r"|ranges? over \d+ blocks",
        "Request too large for this model on tokens per min",
    ),
    Rule(
        "content-blocked",
        "safety_refusal",
        r"content[ _](filter|management policy|policy|moderation|exists risk)"
        r"|violat\w+ (of )?(our |the )?([\w']+ )?(usage|acceptable use) (polic|guideline)"
        r"|(?<!account )(?<!account has )(was|been|is) flagged (for|as|by)"
        r"|(prompt|response|output) was (blocked|filtered)"
        r"|blocked (due to|by|for) (\w+ )?(guardrail|moderation|safety|recitation|prohibited)"
        r"|safety (system|filter|measures|policy|check|mitigations|reasons|concerns)"
        r"|considered high risk"
        r"|model refused"
        r"|can't help with this"
        r"|this content can't be shown"
        r"|legal/aup"
        r"|敏感(内容|词|信息)",
        "Output blocked by content filtering policy",
    ),
    Rule(
        "no-route-to-model",
        "model_unavailable",
        r"issue with the selected model"
        r"|no endpoints (found|available$)"
        r"|no available (channel|provider)"
        r"|model\b.{0,60} (reached (its|the) end of|is end-of-life)"
        r"|(period|preview|promotion) for this model has ended"
        r"|free (period|preview|promotion) has ended for (?!you)"
        r"|not support this model"
        r"|model requires a newer"
        r"|on-demand throughput isn't supported"
        r"|is no longer available\. please switch"
        r"|模型不存在"
        r"|无可用渠道",
        "No endpoints found for m-1",
    ),
    Rule(
        "run-limit",
        "run_limit_reached",
        r"(reached|exceeded|hit) (the )?max(imum)? (\w+ ){0,2}(turns|budget|steps|iter|credits)"
        r"|exceeded usd budget"
        r"|stopped due to (max|iteration limit)"
        r"|reached without hitting a stop condition"
        r"|output token maximum"
        r"|response was truncated because"
        r"|token budget exhausted"
        r"|loop (detected, stopping|detection halted)"
        r"|stuck in a loop",
        "Reached max turns (3)",
    ),
)

LOOSE = (
    Rule(
        "over-the-context",
        "request_too_large",
        r"(than|exceeds?|exceeded|overflows?|reached|larger) ([\w']+ ){0,4}context"
        r"|but the (\w+ )?context (size|length|window) is"
        r"|(at most|less than|fewer than) \d+ tokens"
        r"|maximum (is|of) \d+ (characters|bytes|tokens|images|pdf pages)"
        r"|(长度|上下文).{0,12}超[过出长限]"
        r"|超[过出].{0,12}(长度|上下文)",
        "The input is longer than the model's context",
    ),
    Rule(
        "no-such-model",
        "model_unavailable",
        r"not a (valid|recognized|supported) model"
        r"|(^|: |^\d{3} )model: \S+$"
        r"|(cannot|not allowed to) use (this |publisher )?model"
        r"|(failed to|unable to|could not|error) (load(ing)?|resolve) (the )?(foundation )?model"
        r"|model load(ing)? (has )?failed"
        r"|not found for account"
        r"|supported (api )?model names are"
        r"|non-serverless model"
        r"|(^|: )[a-z][\w./:-]*\d[\w./:-]* was (retired|discontinued|withdrawn) (at|on)\b"
        r"|(^|: )[a-z][\w./:-]*\d[\w./:-]* has been (retired|deprecated|decommissioned)"
        r"|unknown provider for model"
        r"|requested entity was not found",
        "m-1 is not a valid model ID",
    ),
    Rule(
        "flag-misused",
        "malformed_call",
        r"(^|: )--\w[\w-]* .{0,60}(must|takes|requires|conflict|is not|can only|cannot|only works)"
        r"|requires --\w"
        r"|cannot use (both )?--\w"
        r"|argument \S+ cannot be used (with|multiple)",
        "Error: --schema must be a JSON object",
    ),
    Rule(
        "unusable-input",
        "malformed_call",
        r"no (conversation|session|thread) (found )?with"
        r"|session id \S+ is already in use"
        r"|duplicate tool"
        r"|messages\.\d+\.\S+: "
        r"|missing script: "
        r"|error: unknown (target|executable|script)"
        r"|^\S*sh: .{0,40}syntax error"
        r"|only whitespace"
        r"|no (input|prompt) provided"
        r"|pdf\b.{0,30} (password protected|not valid)"
        r"|image\b.{0,30} could not be processed"
        r"|image poisoning"
        r"|stdin is not a (terminal|tty)"
        r"|raw mode is not supported"
        r"|input device is not a tty"
        r"|invalid reference format"
        r"|not (in )?a git (directory|repository)"
        r"|isn't available with thinking",
        "No conversation found with session ID: 1",
    ),
)

WRAPPERS = (
    Rule(
        "invalid-request",
        "malformed_call",
        r"bad request"
        r"|invalid (value|request|address|prompt)"
        r"|missing or invalid"
        r"|unsupported (value|operation: )"
        r"|url rejected: malformed"
        r"|must be provided"
        r"|requires a valid"
        r"|cannot be used (with|together)"
        r"|mutually exclusive"
        r"|input should be"
        r"|improperly formed request",
        "Improperly formed request.",
    ),
)

TRAILERS = (
    Rule(
        "usage-text",
        "malformed_call",
        r"^usage: |^positionals:|try '.{0,60}(--help|-h)'|(see|run) '.{0,60}--help'",
        "Usage: tool [OPTIONS]",
    ),
)
