"""The vocabulary: what an error can be about, what can be wrong with it, and what each pair means.

A hyphen joins two words that count as one. So "must be less than" says that something is too
large, and "must be greater than" does not.
"""

SUBJECTS = {
    "credential": """
        api-key access-key apikey token credential credentials password jwt login signin auth
        authentication oauth access-token
    """,
    "key": "key keys",  # a cache has keys too, but nobody revokes those
    "account": "account organization organisation org workspace membership license licence user",
    "plan": "plan subscription trial free-tier usage spend spending billing allocation",
    "credit": """
        quota credit credits balance budget allowance funds points message-limit daily weekly
        monthly
    """,
    "rate": """
        rate requests calls concurrency concurrent throughput frequency rpm tpm rps qps
        request-limit request-count
    """,
    "access": "access permission permissions scope scopes privilege privileges entitlement",
    "place": "region country countries location territory ip",
    "model": "model models modelcode modelid deployment model-version",
    "input": """
        prompt input inputs context tokens request payload body entity message messages content
        conversation history text string image images media pdf file files document diff length size
        bytes dimensions range ranges blocks batch result results logs query response output
        token-limit token-count model-output model-response system-prompt system-message
    """,
    "filter": "safety guardrail guardrails safeguard safeguards moderation jailbreak injection",
    "argument": """
        argument arguments parameter parameters param params field fields flag option property
        setting page-token next-token csrf-token max-tokens maximum-tokens completion-tokens
        instructions tool-name bad-request service-tier
    """,
    "session": "session thread previous-response",
    "run": """
        turn turns step steps iteration iterations reflections tool-calls tool-use output-token
        compaction thread-limit mistake-limit mistakes price-limit cost-limit
    """,
    "time": "time timeout deadline duration",
    "retries": "retries retry attempts redirects recursion stack depth",
    "memory": "memory ram vram heap disk space storage inodes descriptors system-resources",
    "program": """
        executable binary program interpreter compiler linker toolchain driver daemon browser
        component dependency
    """,
    "provider": "provider providers channel channels deployments",
    # A gateway opens every error with one of these, so they are in no pair.
    "relay": "from-provider provider-returned provider-error error-response",
    "endpoint": "endpoint request-url api-version base-path",
    "platform": "platform architecture operating-system",
    "client": "client version cli",
    "setting": """
        config configuration settings environment-variable env-var proxy base-url model-provider
    """,
    "connection": """
        connection socket websocket stream network tunnel transport transfer pipe host
        writableiterable
    """,
    "service": """
        server servers service backend backends upstream engine system runner worker workers queue
        capacity txpool mempool node nodes traffic
    """,
}

STATES = {
    "invalid": """
        invalid incorrect wrong bad malformed illegal corrupt corrupted unknown unrecognized
        unrecognised not-valid not-recognized not-recognised be-greater be-more
    """,
    "missing": """
        no missing not-found not-exist not-exists lacks not-installed not-loaded not-running
        not-find not-locate not-deployed unloaded
    """,
    "unset": "unset not-set not-provided not-configured not-specified not-selected",
    "unsupported": "unsupported not-supported not-enabled not-activated",
    "unavailable": "unavailable not-available offline is-down not-accessible",
    "ended": """
        expired revoked disabled deactivated suspended banned inactive not-active frozen deleted
        archived lapsed cancelled canceled deprecated decommissioned retired discontinued no-longer
        sunset sunsetted removed withdrawn shut-down
    """,
    "exceeded": """
        exceed exceeds exceeded exceeding reached surpassed overflow overflows overflowed oversized
        too-long too-large too-big too-wide too-many too-much too-high over-the longer-than
        larger-than more-than greater-than bigger-than hit be-less be-lower be-fewer be-shorter
    """,
    "spent": "exhausted depleted insufficient used-up not-enough too-low out-of run-out ran-out",
    "denied": """
        denied forbidden restricted blocked not-allowed not-permitted not-authorized not-granted
        disallowed
    """,
    "flagged": """
        flagged filtered moderated censored nsfw sensitive unsafe harmful inappropriate prohibited
        violates violated violating high-risk
    """,
    "triggered": "triggered detected intervened rejected declined rejected-by",
    "busy": """
        busy overloaded full saturated congested unhealthy degraded temporarily-unavailable
        not-ready behind swamped surge
    """,
    "stopped": "terminated closed died crashed killed exited",
    "paused": "paused sleeping scaled-to not-started",
    "cut": "reset lost dropped aborted broken interrupted refused unreachable",
    "old": "outdated too-old obsolete",
}

# Each entry is a subject and the states in which it means that kind.
PAIRS = {
    "not_authenticated": (
        "credential invalid missing unset ended",
        "key ended denied",
        "account ended stopped",
    ),
    "quota_exhausted": ("plan exceeded spent ended", "credit exceeded spent missing ended"),
    "rate_limited": ("rate exceeded spent",),
    "permission_denied": (
        "access denied missing spent unavailable ended",
        "place denied unsupported",
    ),
    "model_unavailable": (
        "model invalid missing unsupported unavailable ended denied paused",
        "provider missing",
        "endpoint paused",
    ),
    "request_too_large": ("input exceeded busy",),
    "safety_refusal": ("input flagged", "filter flagged triggered stopped"),
    "run_limit_reached": ("run exceeded spent",),
    "missing_capability": ("program missing unavailable old", "client old", "platform unsupported"),
    "invalid_configuration": (
        "setting invalid missing unset",
        "endpoint invalid ended unsupported",
        "provider invalid unset unsupported",
        "model unset",
    ),
    "resource_exhausted": ("memory exceeded spent busy",),
    "malformed_call": ("argument invalid missing unset unsupported exceeded", "session missing"),
    "timed_out": ("time exceeded",),
    "transport": ("connection cut stopped unavailable",),
    "overloaded": (
        "service busy unavailable spent exceeded",
        "provider busy unavailable",
        "endpoint busy unavailable",
        "model busy",
    ),
    "server_error": ("service stopped", "model stopped"),
    # "Max retries exceeded with url" says nothing of a request's size.
    "unknown_error": ("retries exceeded spent",),
}

# Any program can print these subjects of its own host. The others mean something only in what a
# service said: a web framework has models too, and a parser has tokens.
HOST_SUBJECTS = """
    access argument memory program platform client setting endpoint connection time retries
"""

# These describe the noun after them, unless a form of "to be" ties them to the one before:
# "the model returned invalid JSON" says nothing against the model.
ADJECTIVES = """
    no invalid incorrect wrong bad malformed illegal unknown unrecognized unrecognised unsupported
    missing lacks full out-of not-find not-locate
"""
LINKS = "is are was were be been currently now"
# A state does not reach past these to a later subject: "not supported with this model".
BARRIERS = "for with by on in at via to from of when because while or and but is are was :"

# One of these inside an unknown code makes it a generic code of that kind. The first listed wins.
CODE_WORDS = {
    "quota_exhausted": "spending-limit spend-limit usage-limit",
    "rate_limited": "throttling throttled ratelimit ratelimited rate-limit rate-limited",
    "safety_refusal": "moderation safety guardrail policy-violation content-filter content-policy",
    "timed_out": "timeout timed-out",
    "overloaded": "overloaded",
    "not_authenticated": "authentication unauthenticated unauthorized",
    "permission_denied": "forbidden not-allowed",
    "transport": "connection unreachable",
    "malformed_call": """
        invalid-image invalid-file invalid-prompt invalid-input invalid-value invalid-type
        invalid-base unsupported unprocessable validation
    """,
}
