"""From a URL to the redis-py client that suits it: for one server, for Sentinel or for Cluster."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import attrs
import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from ..protocol import SERVER_SECONDS

_URL = re.compile(
    r"(?P<transport>rediss?|unix)(?:\+(?P<mode>sentinel|cluster))?://"
    r"(?P<login>[^/?#]*@)?(?P<hosts>[^/?#]*)(?P<path>[^?#]*)(?P<query>\?[^#]*)?"
)
_PORT, _SENTINEL_PORT = 6379, 26379


@attrs.frozen(repr=False)  # it holds passwords
class RedisAddress:
    mode: str  # "sentinel", "cluster" or ""
    hosts: list[tuple[str, int]]  # of Sentinel or Cluster; one server's is in the options
    service: str
    options: dict[str, Any]
    sentinel_login: dict[str, Any]

    @classmethod
    def from_url(cls, url: str) -> RedisAddress:
        parts = _URL.fullmatch(url)
        if not parts:
            raise ValueError("a Redis URL has no '#': percent-encode any password")
        transport, mode, login, hosts, path, query = parts.groups("")
        service = ""
        if mode == "sentinel":
            service, slash, database = path[1:].partition("/")
            path = slash + database
            if not service:
                raise ValueError("a Sentinel URL is redis+sentinel://HOST,HOST/SERVICE")
        _check_place(transport, mode, hosts, path)
        try:
            listed = [_host_and_port(host, mode) for host in hosts.split(",")] if mode else []
            options = _options(f"{transport}://{login}{'' if mode else hosts}{path}{query}")
            sentinel_login = {
                name: options.pop(f"sentinel_{name}", None)
                for name in ("username", "password")
                if mode == "sentinel"
            }
            # This tries every option, and opens no socket.
            redis.ConnectionPool(**options).make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise ValueError(
                "not a Redis URL: check its port and options, and percent-encode any password"
            ) from None
        if mode == "cluster" and options.get("db"):
            raise ValueError("a Redis Cluster has only database 0, so its URL names no other")
        return cls(mode, listed, unquote(service), options, sentinel_login)

    def connect(self) -> Any:
        if self.mode == "sentinel":
            return self._through_sentinel()
        if self.mode == "cluster":
            return self._to_cluster(self.hosts)
        client = redis.Redis(connection_pool=redis.ConnectionPool(**self.options))
        if "host" in self.options and _is_cluster_node(client):
            disconnect(client)
            return self._to_cluster([(self.options["host"], self.options.get("port", _PORT))])
        return client

    def _through_sentinel(self) -> Any:
        options = self._client_options()
        prefixes = ("socket_", "ssl", "retry", "max_connections")
        shared = {k: v for k, v in options.items() if k.startswith(prefixes)}
        sentinel: Any = redis.Sentinel  # it has no type annotations in some releases
        sentinels = sentinel(self.hosts, sentinel_kwargs={**shared, **self.sentinel_login})
        return sentinels.master_for(self.service, **options)

    def _to_cluster(self, hosts: list[tuple[str, int]]) -> Any:
        options = self._client_options()
        options.pop("db", None)
        node: Any = ClusterNode
        return redis.RedisCluster(startup_nodes=[node(*host) for host in hosts], **options)

    def _client_options(self) -> dict[str, Any]:
        """Sentinel and Cluster ask for TLS by a flag, where a pool takes a class."""
        options = {k: v for k, v in self.options.items() if k not in ("host", "port")}
        if options.pop("connection_class", None):
            options["ssl"] = True
        return options


def disconnect(client: Any) -> None:
    """Close the idle connections. The client opens new ones when it is used again."""
    if isinstance(client, redis.RedisCluster):
        nodes = client.get_nodes()  # type: ignore[no-untyped-call]
        servers = [node.redis_connection for node in nodes]
    elif isinstance(client.connection_pool, redis.SentinelConnectionPool):
        servers = [client, *client.connection_pool.sentinel_manager.sentinels]
    else:
        servers = [client]
    for server in filter(None, servers):
        server.connection_pool.disconnect(inuse_connections=False)


def _check_place(transport: str, mode: str, hosts: str, path: str) -> None:
    """Refuse what redis-py would pass over, and so reach another socket or database."""
    if transport == "unix":
        if hosts.lower() not in ("", "localhost") or not path.strip("/"):
            raise ValueError("the URL of a Redis socket is unix:///ABSOLUTE/PATH")
    elif not re.fullmatch(r"/*\d*/*", path):
        raise ValueError(
            "a Redis URL's path is a database number, such as /0: percent-encode any password"
        )
    if "," in hosts and not mode:
        raise ValueError("a URL with several hosts is redis+sentinel:// or redis+cluster://")


def _host_and_port(text: str, mode: str) -> tuple[str, int]:
    address = urlsplit(f"//{text}")
    if not address.hostname:
        raise ValueError("a host is missing")
    usual_port = _SENTINEL_PORT if mode == "sentinel" else _PORT
    return unquote(address.hostname), address.port or usual_port


def _options(url: str) -> dict[str, Any]:
    if query := urlsplit(url).query:
        parse_qs(query, strict_parsing=True)  # an option without "=" is an error
    return {
        "socket_timeout": SERVER_SECONDS,
        "socket_connect_timeout": SERVER_SECONDS,
        "max_connections": 2**31,  # one for each thread; a full pool raises, and does not wait
        **parse_url(url),  # type: ignore[no-untyped-call]
        "retry": Retry(NoBackoff(), 0),  # the update loop decides what to repeat
        "decode_responses": False,  # records are bytes, whatever else shares the URL
    }


def _is_cluster_node(client: Any) -> bool:
    with suppress(redis.ResponseError):  # this user may not ask
        return bool(client.info("cluster").get("cluster_enabled"))
    return False
