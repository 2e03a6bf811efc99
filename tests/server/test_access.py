import socket

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.server.serving import TOKEN, scene
from trtface import TrtfaceError
from trtface.server.access import Access

PRIVATE = ("/", "/status", "/healthz", "/metrics", "/sources/0/frame.jpg", "/sources/0/view", "/shots/0.jpg")


def accepts(access, **headers):
    try:
        access.check_site(headers)
    except web.HTTPForbidden:
        return False
    return True


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "door.example"])
def test_an_address_that_others_reach_needs_a_token(host):
    with pytest.raises(TrtfaceError, match="needs a token"):
        Access(host)


@pytest.mark.parametrize("token", ["", " ", "two words", "caf\u00e9"])
def test_a_token_that_no_header_could_carry_is_refused(token):
    with pytest.raises(TrtfaceError, match="token is empty"):
        Access("127.0.0.1", token)


@pytest.mark.parametrize(
    ("host", "on_loopback", "on_the_network"),
    [
        ("localhost:9000", True, True),  # through an SSH tunnel
        ("LOCALHOST.", True, True),
        ("127.0.0.1:8000", True, True),
        ("[::1]:8000", True, True),
        ("door.example:443", True, True),
        ("192.0.2.1:8000", False, True),
        (f"{socket.gethostname()}.local", False, True),
        ("other.example", False, False),
        ("localhost.other.example", False, False),
        ("127.0.0.1.other.example", False, False),
        ("other.example@localhost", False, False),
        ("", False, False),
    ],
)
def test_which_hosts_are_its_own(host, on_loopback, on_the_network):
    assert accepts(Access("127.0.0.1", None, ["Door.Example"]), Host=host) == on_loopback
    assert accepts(Access("0.0.0.0", TOKEN, ["Door.Example"]), Host=host) == on_the_network


@given(st.text("localhost127.0[]:@/ "))
def test_no_host_that_ends_in_another_domain_is_accepted(start):
    assert not accepts(Access("0.0.0.0", TOKEN), Host=f"{start}.example")


def test_other_sites_are_refused_on_every_path(detector):
    with scene(detector) as server:
        server.show()
        server.visit(0)
        for path in (*PRIVATE, "/page.js"):
            assert server.ask(path, Origin=server.address.rstrip("/")).status == 200
            assert server.ask(path, Host="other.example").status == 403
            for origin in ("http://other.example", "null", "http://127.0.0.1"):
                assert server.ask(path, Origin=origin).status == 403
        assert server.ask("/detect", b"photo", Origin="http://other.example").status == 403


def test_with_a_token_nothing_private_is_given_without_it(detector):
    with scene(detector, ["private name"], TOKEN) as server:
        server.show()
        server.visit(0)
        for path in PRIVATE:
            for wrong in ("", TOKEN, f"Bearer {TOKEN[:-1]}", "Bearer caf\u00e9"):
                refusal = server.ask(f"{path}?token={TOKEN}", Authorization=wrong)
                assert (refusal.status, b"private name" in refusal.body) == (401, False)
            assert server.ask(path, Authorization=f"Bearer {TOKEN}").status == 200
        assert server.ask("/detect", b"photo").status == 401
