"""What an exception's class alone says. Classes are known by name, so no package is imported."""

from __future__ import annotations

import errno
import re
from traceback import walk_tb
from typing import Any

from .._model.values import Evidence

# A name is a class anywhere in the MRO, or an errno. A name that other code could use too has its
# package in front. The first row that fits wins: timeouts often subclass connection errors.
_KINDS = (
    ("resource_exhausted", "MemoryError ENOSPC EDQUOT ENOMEM EMFILE ENFILE"),
    ("request_too_large", "E2BIG ContextOverflowError ModelContextWindowExceededError"),
    (
        "invalid_configuration",
        """
        UnsupportedProtocol InvalidURL MissingSchema InvalidSchema NoRegionError ProfileNotFound
        urllib3.LocationValueError
        """,
    ),
    (
        "not_authenticated",
        """
        NoCredentialsError PartialCredentialsError DefaultCredentialsError UnauthorizedSSOTokenError
        anthropic.CredentialsError ModelAuthenticationError google.RefreshError google.OAuthError
        google.UserAccessTokenError NoAuthTokenError TokenRetrievalError CredentialRetrievalError
        SSOTokenLoadError RefreshWithMFAUnsupportedError botocore.LoginError
        SubjectTokenProviderError CredentialUnavailableError
        """,
    ),
    ("quota_exhausted", "ModelQuotaExceededError"),
    ("rate_limited", "ModelRateLimitError web3.TooManyRequests"),
    ("missing_capability", "CLINotFoundError ModuleNotFoundError"),
    ("model_unavailable", "pydantic_ai.ModelNotFoundError langchain_core.ModelNotFoundError"),
    (
        "run_limit_reached",
        """
        MaxTurnsExceeded UsageLimitExceeded GraphRecursionError OutputTokenLimitExceeded
        LengthFinishReasonError
        """,
    ),
    (
        "safety_refusal",
        """
        ContentFilterFinishReasonError ContentFilterError ModelRefusalError
        InputGuardrailTripwireTriggered OutputGuardrailTripwireTriggered
        ToolInputGuardrailTripwireTriggered ToolOutputGuardrailTripwireTriggered
        GuardrailRaisedException BlockedPiiEntityError
        """,
    ),
    ("transport", "NewConnectionError"),  # urllib3 makes this one a subclass of its timeout
    (
        "timed_out",
        """
        TimeoutError Timeout TimeoutException TimeoutExpired APITimeoutError ReadTimeoutError
        ConnectTimeoutError ModelTimeoutError ModelRequestTimeout ToolTimeoutError NodeTimeoutError
        TimeExhausted
        """,
    ),
    (
        "transport",
        """
        ConnectionError APIConnectionError TransportError ClientConnectionError ClientPayloadError
        HttpProcessingError ChunkedEncodingError HTTPClientError URLError CLIConnectionError
        gaierror SSLError IncompleteRead BadStatusLine ProtocolError ModelConnectionError
        IncompleteStreamError ProviderConnectionError PersistentConnectionError
        WebSocketConnectionClosedError ENETUNREACH ENETDOWN EHOSTUNREACH
        """,
    ),
    ("permission_denied", "PermissionError EROFS ModelPermissionDeniedError stripe.CardError"),
    (
        "malformed_call",
        "ParamValidationError Web3ValidationError MismatchedABI web3.InvalidAddress",
    ),
    ("overloaded", "pydantic_ai.ModelUnavailableError"),
    ("server_error", "ModelServerError"),
    (
        "unknown_error",  # a service or a model failed, not the caller's code
        """
        openai.APIError anthropic.APIError ClientResponseError httpx.RequestError
        httpx2.RequestError ContentDecodingError TooManyRedirects ClaudeSDKError ModelBehaviorError
        UnexpectedModelBehavior ModelAPIError OutputParserException UnknownApiResponseError
        Web3RPCError ContractLogicError BadResponseFormat BadFunctionCallOutput StripeError
        WorkloadIdentityError
        """,
    ),
)
_ROWS = [(kind, frozenset(names.split())) for kind, names in _KINDS]
# These SDKs have no class for a missing key: they raise their base error, or a built-in one.
_SDKS = ("openai", "anthropic", "google", "pydantic_ai")
_NO_KEY = (
    r"\W?(?:Missing (?:credentials|key inputs)|The api_key client option must be set|No API key"
    r"|Could not resolve authentication method|Set the `\w+_API_KEY` environment variable)"
)
_ERROR_FILENAME_EXCED_RANGE = 206
_STARTS_A_PROGRAM = {"_execute_child", "create_subprocess_exec", "_execvpe"}


def class_names(error: object) -> set[str]:
    """The names of its class and bases, each also with its package in front."""
    return {
        name
        for cls in type(error).__mro__
        for name in (cls.__name__, f"{package_of(cls)}.{cls.__name__}")
    }


def package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def attribute(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name, None)
    except Exception:  # a streamed response's `text` raises until it is read
        return None


def read_classes(errors: list[BaseException]) -> Evidence | None:
    """The most specific class among an exception and its causes."""
    for error in errors:
        if _lacks_a_key(error):
            return describe(error, "not_authenticated")
        # google-auth says so when its token server failed, and not the login.
        if "google.RefreshError" in class_names(error) and attribute(error, "retryable") is True:
            return describe(error, "server_error")
    named = [(error, class_names(error) | {_errno_name(error)}) for error in errors]
    for kind, known in _ROWS:
        for error, names in named:
            if names & known or (kind == "missing_capability" and _could_not_start(error)):
                return describe(error, kind)
    return None


def describe(error: BaseException, kind: str | None = None) -> Evidence:
    """Evidence without the exception's message, which could quote a model or an item."""
    code = _errno_name(error)
    message = type(error).__name__ + (f" ({code})" if code else "")
    if kind == "missing_capability":
        message = _say_what_is_missing(error) or message
    return Evidence(is_error=True, codes=[code], message=message, hint=kind)


def is_too_long_for_windows(error: BaseException) -> bool:
    """Windows reports a command line that is too long as a file that was not found."""
    return bool(attribute(error, "winerror") == _ERROR_FILENAME_EXCED_RANGE)


def _errno_name(error: BaseException) -> str:
    if is_too_long_for_windows(error):
        return "E2BIG"
    # Other modules, such as ssl, put numbers of their own in `errno`.
    number = attribute(error, "errno") if package_of(type(error)) == "builtins" else None
    return errno.errorcode.get(number, "") if isinstance(number, int) else ""


def _lacks_a_key(error: BaseException) -> bool:
    """Only an SDK's own message counts: the caller's exception could quote a model."""
    if not (error.args and isinstance(error.args[0], str) and re.match(_NO_KEY, error.args[0])):
        return False
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in walk_tb(error.__traceback__)]
    raised_in = modules[-1].partition(".")[0] if modules else ""
    return raised_in in _SDKS or package_of(type(error)) in _SDKS


def _could_not_start(error: BaseException) -> bool:
    """Only the traceback tells a missing program from a missing file or working directory."""
    if not isinstance(error, FileNotFoundError):
        return False
    starts = [f for f, _ in walk_tb(error.__traceback__) if f.f_code.co_name in _STARTS_A_PROGRAM]
    folder = starts[-1].f_locals.get("cwd") if starts else None
    return bool(starts) and (folder is None or str(folder) != str(error.filename))


def _say_what_is_missing(error: BaseException) -> str:
    """Name a module, or a program sought on PATH. A path could be of an item's choosing."""
    is_module = isinstance(error, ModuleNotFoundError)
    name = attribute(error, "name" if is_module else "filename")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.+-]{1,40}", name):
        return ""
    return f"No module named '{name}'" if is_module else f"{name}: command not found"
