"""Error codes and statuses. Codes compare without letter case or separators."""

# Each of these means one thing, whatever the message and status say.
# The bare numbers are Z.ai's; those after "status_code:" are MiniMax's.
SPECIFIC_CODES = {
    "not_authenticated": """
        invalid_api_key API_KEY_INVALID API_KEY_EXPIRED token_revoked token_expired
        no_credential token_invalidated refresh_token_reused refresh_token_expired invalid_grant
        ExpiredToken ExpiredTokenException UnrecognizedClientException InvalidSignatureException
        InvalidClientTokenId InvalidAccessKeyId SignatureDoesNotMatch ACCESS_TOKEN_EXPIRED
        CREDENTIALS_MISSING ProviderAuthError ENEEDAUTH status_code:1004 status_code:2049
    """,
    "quota_exhausted": """
        insufficient_quota credit_balance_exhausted usage_limit_reached budget_exceeded
        enforced_spend_limit_reached billing_hard_limit_reached billing_not_active billing_error
        exceeded_current_quota_error insufficient_balance insufficient_credits Arrearage
        insufficient_user_quota AllocationQuota.FreeTierOnly FreeUsageLimitError 1113 1304 1308
        1309 1310 status_code:1008 status_code:2056
    """,
    "rate_limited": """
        in_flight_budget_exhausted 1302 1303 1313 status_code:1002 status_code:1041
        status_code:2045
    """,
    "permission_denied": """
        unsupported_country_region_territory org_disabled_credential usage_not_included
        ACCESS_TOKEN_SCOPE_INSUFFICIENT INSUFFICIENT_SCOPES SERVICE_DISABLED CONSUMER_SUSPENDED
        API_KEY_SERVICE_BLOCKED IneligibleTierError key_model_access_denied 1110 1112 1121 1220
    """,
    "model_unavailable": """
        model_not_found model_decommissioned model_not_supported model_not_available
        unknown_model invalid_model DeploymentNotFound ModelNotFoundError
        ProviderModelNotFoundError dedicated_endpoint_not_running 1211 1311 status_code:2061
    """,
    "request_too_large": """
        context_length_exceeded request_too_large prompt_too_long string_above_max_length
        exceed_context_size_error model_max_prompt_tokens_exceeded tokens_limit_reached
        ContextOverflowError ContextWindowExceededError E2BIG 1261
    """,
    "safety_refusal": """
        refusal content_filter content_policy_violation ResponsibleAIPolicyViolation
        cyber_policy moderation_blocked data_inspection_failed ContentFilterError
        ContentPolicyViolationError 1301 status_code:1026 status_code:1027
    """,
    "run_limit_reached": """
        error_max_turns error_max_budget_usd error_max_structured_output_retries
        FatalTurnLimitedError MessageOutputLengthError
    """,
    "missing_capability": "program_not_found",
    "invalid_configuration": "FatalConfigError FatalUntrustedWorkspaceError invalid_client_setup",
    "resource_exhausted": "ENOSPC ENOMEM EMFILE ENFILE EDQUOT MemoryError OutOfMemoryError",
    "timed_out": "request_timeout ModelTimeoutException status_code:1001",
    "overloaded": """
        overloaded_error engine_overloaded_error server_is_overloaded MODEL_CAPACITY_EXHAUSTED
        service_tier_capacity_exceeded ModelNotReadyException 1305 1312
    """,
}

# Vendors use each of these for several causes, so they count only when nothing else does.
GENERIC_CODES = {
    "not_authenticated": """
        authentication_error authentication_failed UNAUTHENTICATED FatalAuthenticationError
        NoCredentialsError invalid_authentication_error
    """,
    "quota_exhausted": """
        QUOTA_EXHAUSTED quota_exceeded TerminalQuotaError ServiceQuotaExceededException
        BudgetExceededError payment_required
    """,
    "rate_limited": """
        rate_limit rate_limit_error rate_limit_exceeded rate_limited rate_limit_reached_error
        RateLimitReached too_many_requests Throttling ThrottlingException throttling_error
        TooManyRequestsException RequestLimitExceeded RESOURCE_EXHAUSTED status_code:1039
    """,
    "permission_denied": """
        permission_error PERMISSION_DENIED PermissionDeniedError request_forbidden FORBIDDEN
        AccessDenied AccessDeniedException UnauthorizedOperation EACCES EPERM EROFS
    """,
    "missing_capability": """
        FatalSandboxError ModuleNotFoundError ERR_MODULE_NOT_FOUND
    """,
    "malformed_call": """
        invalid_request invalid_request_error INVALID_ARGUMENT ValidationException
        BadRequestError unknown_parameter unsupported_parameter UnsupportedParamsError
        FatalInputError EUSAGE status_code:1042 status_code:2013
    """,
    "timed_out": """
        ETIMEDOUT ESOCKETTIMEDOUT DEADLINE_EXCEEDED timeout_error APITimeoutError
        ReadTimeoutError UND_ERR_HEADERS_TIMEOUT UND_ERR_BODY_TIMEOUT UND_ERR_CONNECT_TIMEOUT
    """,
    "transport": """
        connection_failed ECONNREFUSED ECONNRESET ECONNABORTED ENOTFOUND EAI_AGAIN ENETUNREACH
        network_error ENETDOWN EHOSTUNREACH EPIPE UND_ERR_SOCKET APIConnectionError
        ConnectionError ConnectError
    """,
    "overloaded": "UNAVAILABLE ServiceUnavailableException ServiceUnavailableError",
    "server_error": """
        api_error server_error internal_error internal_server_error INTERNAL
        InternalServerException ModelErrorException ModelStreamErrorException status_code:1000
        status_code:1013 status_code:1024 status_code:1033
    """,
}

# Any other 5xx is a server_error. A bare 404 could be a model, a path or a private repository.
STATUSES = {
    400: "malformed_call",
    401: "not_authenticated",
    402: "quota_exhausted",
    403: "permission_denied",
    405: "malformed_call",
    407: "invalid_configuration",
    408: "timed_out",
    413: "request_too_large",
    414: "request_too_large",
    415: "malformed_call",
    422: "malformed_call",
    429: "rate_limited",
    431: "request_too_large",
    451: "permission_denied",
    498: "overloaded",
    503: "overloaded",
    504: "timed_out",
    524: "timed_out",
    529: "overloaded",
}
