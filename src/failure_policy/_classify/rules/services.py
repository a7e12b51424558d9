"""Wordings about the service and the way to it. None of them names a cause."""

from ..._model.values import Rule

KNOWN = (
    Rule(
        "at-capacity",
        "overloaded",
        r"(?<!origin is )(?<!may be down or )overloaded(?! ['`\u2018]| (function|operator|method))"
        r"|(at|over|no|insufficient) capacity"
        r"|capacity constraints"
        r"|high (demand|load|traffic|volume of traffic)"
        r"|heavy load"
        r"|degraded function"
        r"|no healthy upstream"
        r"|no more data centers"
        r"|model .{0,40}is (temporarily unavailable|currently loading)"
        r"|负载(已饱和|过高)"
        r"|访问量过大"
        r"|繁忙",
        "Selected model is at capacity",
    ),
)

LOOSE = (
    Rule(
        "unavailable",
        "overloaded",
        r"service (is )?(temporarily |currently )?unavailable"
        r"|temporarily unable to (service|handle|process)"
        r"|no (available|healthy) (\w+ )?(accounts?|servers?|backends?|nodes?|workers?|slots?)"
        r"|no auth available"
        r"|(under|down for|undergoing) maintenance",
        "The site is down for maintenance",
    ),
    Rule(
        "cannot-connect",
        "transport",
        r"(cannot|can't|could not|couldn't|unable to|failed to|error|trouble) connect(ing)?\b"
        r"|establish a new connection"
        r"|(not|couldn't|unable to) resolve (host|proxy)"
        r"|name resolution"
        r"|failure resolving"
        r"|no such host"
        r"|name or service not known"
        r"|getaddrinfo"
        r"|no route to host"
        r"|dial tcp"
        r"|tunneling socket"
        r"|dns error"
        r"|(can't|cannot|couldn't|could not|unable to) reach"
        r"|no internet"
        r"|upstream connect error",
        "Could not resolve host: api.example",
    ),
    Rule(
        "tls",
        "transport",
        r"certificate (verif|has expired|problem|signed by unknown|is (not )?valid)"
        r"|(self[ -]signed|invalid peer|local issuer|verify the first) certificate"
        r"|(gnu)?tls (handshake|error|connect|recv error)"
        r"|ssl(: \w+\]|:? (handshake|error|connect|certificate|routines)|_(error|read|connect))"
        r"|handshake(\(\))? fail",
        "SSL certificate verification failed",
    ),
    Rule(
        "timeout",
        "timed_out",
        r"timed[ -]out"
        r"|time-?out (error|exceeded|expired|reached|after|waiting|occurr?ed|while|was)"
        r"|(request|read|idle|gateway|i/o|stream|connect(ion)?|network|operation|socket|upstream"
        r"|execution|query|server|handshake) time-?out"
        r"|(response|stream) stalled"
        r"|response stopped arriving"
        r"|no response from"
        r"|due to (a )?time-?out"
        r"|(^|: |\()timeout(\.?$| = )"
        r"|(request|response) took too long"
        r"|超时",
        "The operation timed out",
    ),
    Rule(
        "connection-cut",
        "transport",
        r"server sent goaway"
        r"|stream (\d+ )?(was not closed|ended (unexpectedly|prematurely|before|without finish))"
        r"|socket hang up"
        r"|other side closed"
        r"|(^|: )terminated\]?$"
        r"|premature close"
        r"|(?<!server error )mid-response"
        r"|error decoding response body"
        r"|failed to process successful response"
        r"|empty reply from server"
        r"|server disconnected"
        r"|incomplete (chunked read|json segment)"
        r"|payload is not completed"
        r"|response (stream )?(never arrived|was malformed)"
        r"|malformed response"
        r"|went to sleep"
        r"|unexpected eof\b"
        r"|: eof$",
        "socket hang up",
    ),
    Rule(
        "upstream-failed",
        "server_error",
        r"upstream request failed\.?$"
        r"|^terminated$"
        r"|^(an )?internal (server )?error( has)?( occurred)?\.?$"
        r"|error (in iterating|during) (prediction|infer)",
        "Error from provider: Upstream request failed",
    ),
)

WRAPPERS = (
    Rule(
        "server-fault",
        "server_error",
        r"server error"
        r"|internal error"
        r"|bad gateway"
        r"|5xx error"
        r"|server (had|encountered) an (\w+ )?error"
        r"|error (occurred )?(while|when) processing (your|the) request"
        r"|server-side issue"
        r"|(^|: )upstream error"
        r"|provider returned (an )?error"
        r"|something went wrong (while executing|on our)"
        r"|内部错误",
        "The server had an error",
    ),
    Rule(
        "request-failed",
        "transport",
        r"stream disconnected"
        r"|connection (error|(attempts )?failed|failure)"
        r"|fetch failed"
        r"|: failed to fetch$"
        r"|dispatch failure"
        r"|error sending request"
        r"|network (error|failure|request failed|connectivity)"
        r"|transport error"
        r"|error during transport"
        r"|error while reading the server response",
        "TypeError: fetch failed",
    ),
)

TRAILERS = (
    Rule(
        "hung-up",
        "transport",
        r"remote end hung up|early eof|unexpected disconnect|rpc failed",
        "fatal: the remote end hung up unexpectedly",
    ),
)
