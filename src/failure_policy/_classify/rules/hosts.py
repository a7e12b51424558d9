"""Wordings about the machine: its resources, its programs and its settings."""

from ..._model.values import Rule

RULES = (
    Rule(
        "out-of-disk",
        "resource_exhausted",
        r"no space left"
        r"|disk quota exceeded"
        r"|disk (is )?full"
        r"|(enough|insufficient) (free |disk )*space"
        r"|too many open files"
        r"|limit for number of file watchers"
        r"|ran out of (disk )?space",
        "write: No space left on device",
    ),
    Rule(
        "out-of-memory",
        "resource_exhausted",
        r"out of memory"
        r"|(cannot|can't|unable to|failed to) allocate"
        r"|oom[ -]?kill"
        r"|requires more system memory"
        r"|memory allocation (of \d+ bytes )?failed"
        r"|bad_alloc"
        r"|fork: (retry: |resource temporarily)"
        r"|pthread_create failed"
        r"|cannot fork\b"
        r"|can't start new thread"
        r"|insufficient (system )?(resources|memory)"
        r"|killed signal terminated"
        r"|not enough memory"
        r"|memory (limit|size of \d+ bytes) (exceeded|exhausted)"
        r"|virtual memory exhausted"
        r"|paging file is too small"
        r"|ld terminated with signal 9"
        r"|\(signal: 9, sigkill",
        "JavaScript heap out of memory",
    ),
    Rule(
        "no-such-program",
        "missing_capability",
        r"command not found"
        r"|^\S*sh: (\d+: )?\S+: not found"
        r"|env: \S+ no such file"
        r"|spawn(sync)? \S+ enoent"
        r"|executable (file )?not found"
        r"|not found or (is )?not executable"
        r"|not recognized as (an internal|the name)"
        r"|no module named"
        r"|cannot find (module|package ')"
        r"|error while loading shared librar"
        r"|cannot open shared object"
        r"|exec format error"
        r"|bad interpreter"
        r"|glibc(xx)?_[\d.]+' not found"
        r"|could not select device driver"
        r"|linker \S+ not found"
        r"|invalid runtime name"
        r"|sandbox was required"
        r"|landlock was not able"
        r"|unable to locate executable"
        r"|cannot execute binary file"
        r"|executable doesn't exist"
        r"|^g?make(\[\d+\])?: [\w+.-]+: no such file"
        r"|missing (optional|native) dependency"
        r"|no (cuda|nvidia) (gpus?|driver|devices?)\b"
        r"|no cuda-capable device"
        r"|bwrap: .{0,60}namespace",
        "sh: jq: command not found",
    ),
    Rule(
        "bad-settings",
        "invalid_configuration",
        r"error (loading|parsing|reading|in) \S*(config|settings)"
        r"|toml parse error"
        r"|(invalid|malformed|bad) (\w+ )?config(uration)?\b"
        r"|(invalid|malformed) (\w+ )?settings\b"
        r"|config(uration)? (file )?(\S+ ){0,2}is (invalid|not valid|corrupt)"
        r"|fix the configuration"
        r"|model provider \S+ not found"
        r"|data policy"
        r"|config(uration)? validation failed"
        r"|(could not|failed to) (read|load|parse) (\w+ ){0,2}config"
        r"|settings (file|document) (exceeds|could not be)"
        r"|fix the environment variable"
        r"|failed to initialize provider"
        r"|older than the minimum version"
        r"|config(uration)? (file|profile)( \S+)? (not|could not be) found"
        r"|(config|settings)\S* contains invalid"
        r"|no (\w+ )?provider (is )?configured"
        r"|no configuration has been provided"
        r"|invalid (base|proxy|endpoint)[ _]url",
        "Error loading config.toml",
    ),
    Rule(
        "unfit-workplace",
        "invalid_configuration",
        r"trusted (directory|folder|workspace)"
        r"|dubious ownership"
        r"|launched inside another"
        r"|cannot be used with root"
        r"|please tell me who you are"
        r"|workspace (not trusted|trust required)"
        r"|externally-managed-environment"
        r"|host key verification failed"
        r"|current (working )?directory (no longer exists|was deleted)",
        "Not inside a trusted directory",
    ),
)

GENERIC = (
    Rule(
        "not-installed",
        "missing_capability",
        r"is not installed"
        r"|not found (in|on) (your |the )?\$?path"
        r"|please install"
        r"|need to: pip install"
        r"|requires git-bash"
        r"|could not find \S+ on path"
        r"|is required,? but (it )?(was|is) not (found|available)"
        r"|\d\S* or (higher|newer|later|greater|above) is required"
        r"|requires (\w\S* ){1,2}v?\d\S* or (higher|newer|later|greater|above)"
        r"|requires a different python"
        r"|unsupported (platform|architecture|operating system)",
        "ripgrep is not installed",
    ),
    Rule(
        "setting-needed",
        "invalid_configuration",
        r"environment variable (\S+ )?(is )?(not set|required|missing|must be set)"
        r"|must (specify|set) (a region|.{0,80}environment variable)"
        r"|missing environment variable"
        r"|requires setting the"
        r"|(^|: )config(uration)? error\b"
        r"|(^|: )[a-z]+([_-][a-z]+)+ is not set\b"
        r"|(^|: )invalid url\b"
        r"|cannot be parsed as a url"
        r"|(^|: )[a-z]+(_[a-z]+){2,} must be",
        "environment variable REGION is not set",
    ),
    Rule(
        "shell-says-killed",
        "resource_exhausted",
        r"(^|\d )killed( |$)(?!by)",
        "run.sh: line 2: 412 Killed python train.py",
    ),
)
