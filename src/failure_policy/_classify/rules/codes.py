"""Error codes and statuses. Codes compare without letter case or separators.

A code that is not listed is read by its words, so one such as `account_suspended` needs no entry.
"""

# Each of these means one thing, whatever the message and status say.
# The bare numbers are Z.ai's; those after "status_code:" are MiniMax's.
SPECIFIC_CODES = {
    "not_authenticated": """
        invalid_api_key API_KEY_INVALID API_KEY_EXPIRED token_revoked token_expired
        token_invalidated refresh_token_reused refresh_token_expired invalid_grant ExpiredToken
        ExpiredTokenException UnrecognizedClientException InvalidSignatureException
        InvalidClientTokenId InvalidAccessKeyId SignatureDoesNotMatch ACCESS_TOKEN_EXPIRED
        CREDENTIALS_MISSING ProviderAuthError ENEEDAUTH EOTP invalid_auth not_authed
        account_inactive account_on_hold account_deactivated deactivated_workspace
        organization_restricted AccountSuspendedError TOS_VIOLATION CONSUMER_SUSPENDED
        org_disabled_credential cloud_credential_error token_not_found_in_db gateway_signin_required
        organization_on_hold claude_code_key_creator_not_member
        org_signin_ended 1110 1112 1121 status_code:1004 status_code:2049
    """,
    "quota_exhausted": """
        insufficient_quota credit_balance_exhausted usage_limit_reached budget_exceeded
        enforced_spend_limit_reached billing_hard_limit_reached billing_not_active billing_error
        organization_usage_limit_exceeded organization_spend_limit_exceeded usage_limit_exceeded
        project_spend_limit_exceeded api_key_spend_limit_exceeded exceeded_current_quota_error
        insufficient_balance insufficient_credits INSUFFICIENT_G1_CREDITS_BALANCE Arrearage
        insufficient_user_quota pre_consume_token_quota_failed AllocationQuota.FreeTierOnly
        FreeUsageLimitError GoUsageLimitError CreditsError AccountOverdueError InvalidSubscription
        SetLimitExceeded BILLING_DISABLED MONTHLY_REQUEST_COUNT five_hour_line_reached 1113 1304
        1308 1309 1310 status_code:1008 status_code:2056 INVALID_PAYMENT_INSTRUMENT
        user_weekly_rate_limited session_quota_exceeded billing_not_configured
    """,
    "rate_limited": """
        in_flight_budget_exhausted Throttling.RateQuota Throttling.BurstRate 1302 1303 1313
        status_code:1002 status_code:1041 status_code:2045
    """,
    "permission_denied": """
        unsupported_country_region_territory usage_not_included ACCESS_TOKEN_SCOPE_INSUFFICIENT
        INSUFFICIENT_SCOPES missing_scope SERVICE_DISABLED API_KEY_SERVICE_BLOCKED
        IneligibleTierError VALIDATION_REQUIRED verification_required oauth_org_not_allowed
        ip_not_authorized data_residency_mismatch key_model_access_denied org_pin_mismatch
        org_config_refused consumer_terms_review_in_terminal consumer_terms_accept_on_web 1220
        card_error card_declined expired_card organization_media_urls_disabled cmek_not_approved
        organization_url_fetch_disabled organization_mcp_servers_disabled sandbox_egress_restricted
        workspace_human_review_disabled ip_not_in_allowed_range organization_not_enrolled_in_beta
    """,
    "model_unavailable": """
        model_not_found model_decommissioned model_not_supported model_not_available unknown_model
        invalid_model DeploymentNotFound ModelNotFoundError ModelNotOpen ProviderModelNotFoundError
        dedicated_endpoint_not_running 1211 1311 status_code:2061
    """,
    "request_too_large": """
        context_length_exceeded request_too_large prompt_too_long string_above_max_length
        exceed_context_size_error model_max_prompt_tokens_exceeded tokens_limit_reached
        ContextOverflowError ContextWindowExceededError RequestOverDeploymentTpmError too_large
        MAX_NODE_LIMIT_EXCEEDED max_tokens_per_request blocking_limit rapid_refill_breaker E2BIG
        1261
    """,
    "safety_refusal": """
        refusal content_filter content_policy_violation ResponsibleAIPolicyViolation cyber_policy
        bio_policy misalignment_policy_violation image_content_policy_violation moderation_blocked
        data_inspection_failed sensitive_words_detected PROHIBITED_CONTENT censorship_blocked
        ContentFilterError ContentPolicyViolationError GuardrailRaisedException conversation_ended
        1301 status_code:1026 status_code:1027
    """,
    "run_limit_reached": """
        error_max_turns error_max_budget_usd error_max_structured_output_retries
        structured_output_retry_exhausted session_budget_exceeded FatalTurnLimitedError
        MessageOutputLengthError FatalBudgetExceededError
    """,
    "missing_capability": """
        shell_tool_missing sandbox_required_unavailable cli_version_too_old
        claude_code_version_too_old
    """,
    "invalid_configuration": """
        FatalConfigError FatalUntrustedWorkspaceError bypass_root org_pin_api_key_conflict
        provider_not_allowed temp_dir_unusable cwd_unavailable sideload_flags_disabled
        remote_settings_required_unavailable org_config_required_unavailable
        managed_settings_not_delivered initialize_fields_not_delivered worktree_resume_refused
        cmek_key_disabled cmek_key_network_blocked
    """,
    "resource_exhausted": """
        ENOSPC ENOMEM EMFILE ENFILE EDQUOT MemoryError OutOfMemoryError EADDRINUSE bad_alloc
        storage_quota_exceeded
    """,
    "timed_out": "request_timeout ModelTimeoutException status_code:1001",
    "overloaded": """
        overloaded_error engine_overloaded_error server_is_overloaded MODEL_CAPACITY_EXHAUSTED
        MODEL_CAPACITY_EXCEEDED INSUFFICIENT_MODEL_CAPACITY service_tier_capacity_exceeded
        ModelNotReadyException cmek_context_unavailable storage_not_ready 1305 1312
    """,
}

# Vendors use each of these for several causes, so a status or a message outranks them.
# The negative numbers are JSON-RPC's.
GENERIC_CODES = {
    "not_authenticated": """
        authentication_error authentication_failed UNAUTHENTICATED FatalAuthenticationError
        NoCredentialsError invalid_authentication_error auth_error org_verify_failed
    """,
    "quota_exhausted": """
        QUOTA_EXHAUSTED quota_exceeded TerminalQuotaError ServiceQuotaExceededException
        BudgetExceededError payment_required PaymentRequiredError
    """,
    "rate_limited": """
        rate_limit rate_limit_error rate_limit_exceeded rate_limited rate_limit_reached_error
        RateLimitReached too_many_requests Throttling ThrottlingException throttling_error
        TooManyRequestsException RequestLimitExceeded RequestThrottled RetryableQuotaError
        RESOURCE_EXHAUSTED slow_down status_code:1039 -32007 -32016 -32029 -32090
    """,
    "permission_denied": """
        permission_error PERMISSION_DENIED PermissionDeniedError request_forbidden FORBIDDEN
        AccessDenied AccessDeniedException UnauthorizedOperation EACCES EPERM EROFS
    """,
    "run_limit_reached": "max_turns budget_exhausted max_output_tokens max_tokens_exceeded",
    "missing_capability": "FatalSandboxError ModuleNotFoundError ERR_MODULE_NOT_FOUND EBADENGINE",
    "malformed_call": """
        invalid_request invalid_request_error INVALID_ARGUMENT ValidationException BadRequestError
        unknown_parameter unsupported_parameter UnsupportedParamsError FatalInputError EUSAGE
        image_too_small image_parse_error image_error empty_image_file failed_to_download_image
        image_download_failed image_not_found image_file_not_found resume_target_not_found
        initialize_not_first response_not_found precondition_failed status_code:1042
        status_code:2013 -32700 -32600 -32601 -32602 -32004 -32006
    """,
    "timed_out": """
        ETIMEDOUT ESOCKETTIMEDOUT DEADLINE_EXCEEDED timeout_error APITimeoutError ReadTimeoutError
        UND_ERR_HEADERS_TIMEOUT UND_ERR_BODY_TIMEOUT UND_ERR_CONNECT_TIMEOUT
    """,
    "transport": """
        ECONNREFUSED ECONNRESET ECONNABORTED ENOTFOUND EAI_AGAIN ENETUNREACH network_error ENETDOWN
        EHOSTUNREACH EPIPE EPROTO UND_ERR_SOCKET ConnectionError ConnectError stream_read_error
    """,
    "overloaded": "UNAVAILABLE ServiceUnavailableException ServiceUnavailableError -32002",
}

# These enclose another error, and say little more than that there was one.
WRAPPER_CODES = {
    "rate_limited": "-32005",  # "limit exceeded": a rate, or the size of a result
    "transport": "APIConnectionError",
    "server_error": """
        api_error server_error internal_error internal_server_error INTERNAL server upstream_error
        model_error InternalServerException ModelErrorException ModelStreamErrorException
        BadGatewayError status_code:1000 status_code:1013 status_code:1024 status_code:1033 -32603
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
    426: "missing_capability",
    429: "rate_limited",
    431: "request_too_large",
    451: "permission_denied",
    498: "overloaded",
    503: "overloaded",
    504: "timed_out",
    524: "timed_out",
    529: "overloaded",
}
