"""A URL means one place from every working directory, or it is refused."""

import os

import pytest

import failure_policy as fp

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the paths are POSIX ones")


@pytest.fixture(autouse=True)
def places(tmp_path, monkeypatch):
    for name in ("home", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "here")


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("file://state", "here/state"),
        ("file://state.d", "here/state.d"),
        ("file://./var/lib/state", "here/var/lib/state"),
        ("file://.cache/state", "here/.cache/state"),
        ("file://../state", "state"),
        ("file://{tmp}/a%20b/", "a b"),
        (" FILE://{tmp}/State\r\n", "State"),
        ("file://localhost{tmp}/state", "state"),
        ("file://LocalHost{tmp}/state", "state"),
        ("file://~/state", "home/state"),
        ("file:///~/state", "home/state"),
        ("file://localhost/~/state", "home/state"),
        ("file://./%7E/state", "here/~/state"),
        ("sqlite:///s.db", "here/s.db"),
        ("sqlite:///~s.db", "here/~s.db"),
        ("sqlite:///s%3F%23.db", "here/s?#.db"),
        ("SQLite:///{tmp}/s.db", "s.db"),
        ("sqlite:///~/s.db", "home/s.db"),
    ],
)
def test_a_path_is_read_as_meant(url, place, tmp_path):
    assert fp.open_store(url.format(tmp=tmp_path)).swap("k", None, b"1")
    assert (tmp_path / place).exists()


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("file://nas/state", "'file://./nas/state'.*'file:///nas/state'"),
        ("file://nas/", "host"),
        ("file://nas\\state", "host"),
        ("file:////nas/state", "'file:///nas/state'"),
        ("file://nas.example/state", "host"),
        ("file://127.0.0.1/state", "host"),
        ("file://me:PLANTED@nas/state", "^(?!.*PLANTED).*host"),
        ("file://nas:445/state", "host"),
        ("file://nas{tmp}/state", "host"),
        ("file:/{tmp}/state", "absolute"),
        ("file://~no-such-user/state", "home folder"),
        ("file://$HOME/state", "variable"),
        ("file://{tmp}/$STAGE/state", "variable"),
        ("sqlite:///${{STATE}}", "variable"),
        ("file:///C:/state", "drive"),
        ("file://state?namespace=x", "no options"),
        ("file://{tmp}/state#x", "no fragment"),
        ("sqlite:///s.db?namespace=x", "no options"),
        ("sqlite:///file:s.db?mode=ro", "no options"),
        ("sqlite:///s.db#x", "no fragment"),
        ("sqlite:///s%00.db", "NUL"),
        ("sqlite://s.db", "one of"),
        ("sqlite://localhost/s.db", "one of"),
        ("sqlite:///:memory:", "one of"),
    ],
)
def test_a_path_that_could_mean_two_places_is_refused(url, complaint, tmp_path):
    with pytest.raises(ValueError, match=complaint):
        fp.open_store(url.format(tmp=tmp_path))
    assert not os.listdir()


@pytest.mark.parametrize("folder", ["nas/state", "./C#/state", "./$x/state"])
def test_what_is_on_the_disk_does_not_make_a_doubtful_url_a_clear_one(folder):
    os.makedirs(folder)
    with pytest.raises(ValueError, match="write"):
        fp.open_store(f"file://{folder}")


@pytest.mark.parametrize("path", ["~/state", "localhost{tmp}/state"])
def test_records_kept_under_a_literal_reading_are_not_left_behind(path, tmp_path):
    path = path.format(tmp=tmp_path)
    fp.open_store(f"file://./{path}").swap("k", None, b"1")
    with pytest.raises(ValueError, match="move that there"):
        fp.open_store(f"file://{path}")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:PLANTED@127.0.0.1/fleet",
        "redis://:PLANTED@127.0.0.1/1/2",
        "redis://:PLANTED@127.0.0.1/0#x?namespace=a",
        "redis://:PLANTED@127.0.0.1/0?namespce=a",
        "redis://:PLANTED@127.0.0.1/0?namespace",
        "redis://:PLANTED@127.0.0.1/0?may_forget=perhaps",
        "redis://:PLANTED@127.0.0.1/0?ssl=true",
        "redis://:PLANTED@127.0.0.1/0?sentinel_password=PLANTED",
        "redis://:PLANTED@127.0.0.1:1,127.0.0.1:2",
        "redis://:12#PLANTED@127.0.0.1",
        "redis://:12/PLANTED@127.0.0.1",
        "redis://:12?PLANTED@127.0.0.1",
        "unix://:PLANTED@run/redis.sock",
        "unix://:PLANTED@",
        "redis+sentinel://:PLANTED@127.0.0.1",
        "redis+sentinel://:PLANTED@127.0.0.1/fleet/one",
        "redis+sentinel://:PLANTED@127.0.0.1,/fleet",
        "redis+cluster://:PLANTED@127.0.0.1/1",
        "redis+cluster://:PLANTED@127.0.0.1:port",
        "postgresql://u:PLANTED@127.0.0.1/d?namespce=a",
        "postgresql://u:PLANTED%ff@127.0.0.1/d",
    ],
)
def test_a_doubtful_server_url_is_refused_at_once_and_not_repeated(url):
    with pytest.raises(ValueError, match="URL") as caught:
        fp.open_store(url)
    assert "PLANTED" not in str(caught.value)


def test_the_scheme_and_the_word_namespace_have_any_letter_case(server):
    url = server.fresh_url()
    fp.open_store(url).swap("k", None, b"1")
    scheme, rest = url.replace("namespace", "NameSpace").split(":", 1)
    assert fp.open_store(f"{scheme.upper()}:{rest}").keys() == ["k"]
