"""Wordings about the service and the way to it. None of them names a cause."""

from ..._model.values import Rule

RULES = (
    Rule(
        "at-capacity",
        "overloaded",
        r"(?<!origin is )(?<!may be down or )overloaded(?! ['`]| (function|operator|method))"
        r"|\b(at|over|no|insufficient) capacity"
        r"|capacity (exceeded|constraints|limit)"
        r"|high (demand|load|traffic|volume of traffic)"
        r"|(under )?heavy load"
        r"|(servers?|service|engine|model) (is |are )?(too |currently )?busy"
        r"|no healthy upstream"
        r"|capacity is unavailable"
        r"|no more data centers"
        r"|model .{0,40}is (temporarily unavailable|currently loading)",
        "Selected model is at capacity",
    ),
)

# A proxy words any failure this way, so a status outranks them.
GENERIC = (
    Rule(
        "server-fault",
        "server_error",
        r"server error"
        r"|internal error (has |was )?(occurred|encountered|happened)"
        r"|bad gateway"
        r"|server (had|encountered) an (\w+ )?error"
        r"|error (occurred )?(while|when) processing (your|the) request"
        r"|server-side issue"
        r"|(^|: )upstream error"
        r"|something went wrong while executing",
        "The server had an error",
    ),
    Rule(
        "unavailable",
        "overloaded",
        r"service (is )?(temporarily |currently )?unavailable"
        r"|temporarily unable to (service|handle|process)",
        "Service Unavailable",
    ),
    Rule(
        "cannot-connect",
        "transport",
        r"(cannot|can't|could not|couldn't|unable to|failed to|error|trouble) connect(ing)?\b"
        r"|connection (was |has been )?(refused|error|failed|failure)"
        r"|connection to .{0,80} (was )?refused"
        r"|establish a new connection"
        r"|(not|n't|unable to) resolve (host|proxy)"
        r"|name resolution"
        r"|failure resolving"
        r"|no such host"
        r"|name or service not known"
        r"|getaddrinfo"
        r"|(network|host) is (unreachable|down)"
        r"|no route to host"
        r"|dial tcp"
        r"|fetch failed"
        r"|: failed to fetch$"
        r"|tunneling socket"
        r"|dispatch failure"
        r"|error sending request"
        r"|network (error|failure|request failed)"
        r"|dns error"
        r"|(can't|cannot|couldn't|could not|unable to) reach"
        r"|no internet"
        r"|upstream connect error",
        "Could not resolve host: api.example",
    ),
    Rule(
        "tls",
        "transport",
        r"certificate (verif|has expired|problem|signed by unknown)"
        r"|self[ -]signed certificate"
        r"|tls (handshake|error|connect)"
        r"|ssl (handshake|error|connect)"
        r"|handshake(\(\))? fail"
        r"|ssl:? certificate"
        r"|ssl_(error|read|connect)"
        r"|local issuer certificate"
        r"|verify the first certificate",
        "SSL certificate verification failed",
    ),
    Rule(
        "timeout",
        "timed_out",
        r"timed[ -]out"
        r"|\btime-?out (error|exceeded|expired|reached|after|waiting|occurred|while|was)"
        r"|(request|read|idle|gateway|i/o|stream|connection|network|operation) time-?out"
        r"|deadline exceeded"
        r"|(response|stream) stalled"
        r"|response stopped arriving"
        r"|no response from"
        r"|due to (a )?time-?out"
        r"|(^|: )timeout\.?$"
        r"|timeout of \d\S* ?\w* exceeded"
        r"|(request|response) took too long",
        "The operation timed out",
    ),
    Rule(
        "connection-cut",
        "transport",
        r"connection (was |has been )?(reset|closed|lost|dropped|aborted|broken"
        r"|terminated|died|interrupted)"
        r"|lost connection"
        r"|closed network connection"
        r"|server sent goaway"
        r"|stream (disconnected|closed|was not closed|ended (unexpectedly|prematurely))"
        r"|socket hang up"
        r"|other side closed"
        r"|broken pipe"
        r"|(^|: )terminated\]?$"
        r"|premature close"
        r"|mid-response"
        r"|transport error"
        r"|error during transport"
        r"|error decoding response body"
        r"|transfer closed"
        r"|not closed cleanly"
        r"|empty reply from server"
        r"|server disconnected"
        r"|incomplete chunked read"
        r"|response (stream )?(never arrived|was malformed)"
        r"|malformed response"
        r"|socket (is |was )?closed"
        r"|went to sleep"
        r"|unexpected eof\b"
        r"|: eof$"
        r"|network connectivity",
        "Connection reset by peer",
    ),
)

TRAILERS = (
    Rule(
        "hung-up",
        "transport",
        r"remote end hung up"
        r"|early eof"
        r"|unexpected disconnect"
        r"|rpc failed",
        "fatal: the remote end hung up unexpectedly",
    ),
)
