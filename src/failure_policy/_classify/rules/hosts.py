"""Wordings about the machine: its resources, its programs and its settings."""

from ..._model.values import Rule

KNOWN = (
    Rule(
        "out-of-disk",
        "resource_exhausted",
        r"no space left"
        r"|disk quota exceeded"
        r"|too many open files"
        r"|(port|address) (is )?already (allocated|in use)"
        r"|limit for number of file watchers"
        r"|address pools? (among the defaults|have been fully)",
        "write: No space left on device",
    ),
    Rule(
        "out-of-memory",
        "resource_exhausted",
        r"out of memory"
        r"|(cannot|can't|unable to|failed to) allocate"
        r"|oom[ -]?kill"
        r"|requires more (system |gpu )?memory"
        r"|(memory allocation|cudamalloc) (of \d+ bytes )?failed"
        r"|fork: (retry: |resource temporarily)"
        r"|pthread_create failed"
        r"|cannot fork\b"
        r"|can't start new thread"
        r"|killed signal terminated"
        r"|paging file is too small"
        r"|ld terminated with signal 9"
        r"|lean exited with code 137"
        r"|\(signal: 9, sigkill",
        "JavaScript heap out of memory",
    ),
    Rule(
        "empty-wallet",
        "resource_exhausted",
        r"insufficient (funds|balance) for (gas|transfer|intrinsic|rent|l1|fee)"
        r"|(exceeds the|sender) balance (of the account|<)"
        r"|sender doesn't have enough funds",
        "insufficient funds for gas * price + value",
        remedy="Fund the wallet that sends the transaction.",
    ),
    Rule(
        "no-such-program",
        "missing_capability",
        r"command not found"
        r"|^\S*sh: (\d+: )?\S+: not found"
        r"|env: \S+ no such file"
        r"|spawn(sync)? \S+ enoent"
        r"|not recognized as (an internal|the name)"
        r"|no module named"
        r"|cannot find (module|package ')"
        r"|(cannot open|while loading) shared (object|librar)"
        r"|exec format error"
        r"|executable file (\S+ )?not found"
        r"|oci runtime (\S+ not found|attempted to invoke a command that was not found)"
        r"|bad interpreter"
        r"|glibc(xx)?_[\d.]+' not found"
        r"|could not select device driver"
        r"|invalid runtime name"
        r"|sandbox (was |is )?required"
        r"|landlock was not able"
        r"|seccomp (setup|backend) error"
        r"|(cannot|could not) execute (binary file|external process)"
        r"|(^g?make(\[\d+\])?: [\w+.-]+|/bin/[\w+.-]+|command \S+ failed): no such file"
        r"|no (cuda|nvidia)(-capable)? (gpus?|driver|devices?)\b"
        r"|nvidia-container-cli: "
        r"|bwrap: .{0,60}namespace",
        "sh: jq: command not found",
    ),
    Rule(
        "no-container-engine",
        "missing_capability",
        r"(cannot|failed to) connect to (the docker (daemon|api)|podman)"
        r"|docker (daemon|desktop) (is not )?running"
        r"|error during connect: .{0,200}pipe/docker",
        "Cannot connect to the Docker daemon",
        remedy="Start the container engine.",
    ),
    Rule(
        "client-too-old",
        "missing_capability",
        r"(client|cli|version)( \S+){0,2} is (too old|outdated|out of date)"
        r"|(older than|below) the minimum (\w+ )?version"
        r"|minimum (required|supported) (\w+ )?version"
        r"|unsupported (client|cli|app) version"
        r"|(upgrade|update) to (the latest|a newer) (version|release) (of|to continue)"
        r"|please (upgrade|update) to version \d"
        r"|(^|: )(upgrade|update) required(:|\.?$)"
        r"|your version of .{0,40} (needs an update|is (no longer supported|outdated|too old))"
        r"|(client|cli|code)( v?[\d.]+)? is no longer supported(\.|$)"
        r"|\d\S* or newer is required"
        r"|(upgrade|update) (your|the) cli(ent)?\b"
        r"|requires a newer version"
        r"|this version .{0,30} is no longer supported",
        "client version 1.40 is too old",
        remedy="Upgrade the client.",
    ),
    Rule(
        "bad-settings",
        "invalid_configuration",
        r"error (loading|parsing|reading|in) \S*(config|settings)"
        r"|toml parse error"
        r"|fix the (configuration|environment variable)"
        r"|(matching|and) (your )?data policy"
        r"|config(uration)? validation failed"
        r"|(could not|failed to) (read|load|parse|detect) (\w+ ){0,2}config"
        r"|settings (file|document) (exceeds|could not be)"
        r"|failed to (initialize|configure|load) provider"
        r"|llm provider not provided"
        r"|unexpected endpoint"
        r"|no (\w+ )?(model|provider)s? (is |was )?(configured|selected|specified)",
        "Error loading config.toml",
    ),
    Rule(
        "server-not-set-up",
        "invalid_configuration",
        r"requires --[\w-]+ (and --[\w-]+ to be set|flag)"
        r"|(start|restart|launch) (it|the server) with \W?--"
        r"|chat template is (no longer allowed|not set)",
        "tools param requires --jinja flag",
        remedy="Start the server with the options that the error names.",
    ),
    Rule(
        "unfit-workplace",
        "invalid_configuration",
        r"trusted (directory|folder|workspace)"
        r"|dubious ownership"
        r"|launched inside another"
        r"|cannot be used with root"
        r"|please tell me who you are"
        r"|(author|committer) identity unknown"
        r"|workspace (not trusted|trust required)"
        r"|externally-managed-environment"
        r"|host key verification failed"
        r"|unprotected private key file"
        r"|no matching (host key|key exchange)"
        r"|no default toolchain"
        r"|current (working )?directory (no longer exists|was deleted)",
        "Not inside a trusted directory",
    ),
)

LOOSE = (
    Rule(
        "not-installed",
        "missing_capability",
        r"is not installed"
        r"|not found (in|on) (your |the )?\$?path"
        r"|please install"
        r"|need to: pip install"
        r"|requires git-bash"
        r"|could not find \S+ (in|on) path"
        r"|is required,? but (it )?(was|is) not (found|available)"
        r"|\d\S* or (higher|newer|later|greater|above) is required"
        r"|requires (\w\S* ){1,2}v?\d\S* or (higher|newer|later|greater|above)"
        r"|requires (a different python|rustc \d)"
        r"|engine \S+ is incompatible"
        r"|no matching manifest for",
        "ripgrep is not installed",
    ),
    Rule(
        "setting-needed",
        "invalid_configuration",
        r"environment variable (\S+ )?(is required|must be set)"
        r"|must (specify|set) (a region|.{0,80}environment variable)"
        r"|requires setting the"
        r"|(^|: )config(uration)? error\b"
        r"|(^|: )[a-z]+([_-][a-z]+)+ is not set\b"
        r"|(^|: )invalid (url|recipe|manifest|workflow)\b"
        r"|cannot be parsed as a url"
        r"|(^|: )[a-z]+(_[a-z]+){2,} must be",
        "environment variable REGION is required",
    ),
    Rule(
        "short-of-resources",
        "resource_exhausted",
        r"(^|\d )killed( |$)(?!by)",
        "run.sh: line 2: 412 Killed python train.py",
    ),
)
