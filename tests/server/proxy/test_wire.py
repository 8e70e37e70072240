"""What the proxy's HTTP client sends and receives, byte for byte."""

import asyncio
import datetime
import re
import ssl
from contextlib import closing, suppress

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.requests import Request

from backstory.server.proxy.upstream import Upstream
from backstory.server.refusals import Refusal

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"


def exchange(reply, headers=(), body=b"{}", *, then=b"", tls=None, host="127.0.0.1"):
    """Asks a server that sends `reply` and hangs up. Returns what it got, the response, and that one's chunks."""
    got, chunks, begun = [], [], asyncio.Event()

    async def answer(reader, writer):
        with closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            got.append(head + await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1])))
            writer.write(reply)
            if then:
                await begun.wait()
                writer.write(then)

    async def main():
        async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls) as server:
            upstream = Upstream(f"http{'s' * bool(tls)}://{host}:{server.sockets[0].getsockname()[1]}")
            scope = {"type": "http", "method": "POST", "headers": list(headers), "query_string": b"a=%2f+b"}
            try:
                response = await upstream.send(Request(scope), b"/x%2Fy:z", "openai", body, readable=True)
                begun.set()
                await asyncio.sleep(0.02)  # So that the end has come before anything is read.
                with suppress(httpx2.RequestError):
                    async for chunk in response.aiter_raw():
                        chunks.append(chunk)
                    chunks.append(b" and the end")
                return got[0], response, b"".join(chunks)
            finally:
                await upstream.close()

    return asyncio.run(asyncio.wait_for(main(), 30))


@pytest.mark.parametrize("title", [b"Cafe", b"Ca\x01fe", "Café".encode(), "Café".encode("latin-1")])
@pytest.mark.parametrize("size", [0, 2**21])
def test_nothing_is_added_or_changed_on_the_way(title, size):
    headers = [(b"x-title", title), (b"x-twice", b"1"), (b"x-twice", b"2"), (b"accept-encoding", b"identity")]
    reply = OK + b"X-Title: " + title + b"\r\nContent-Length: 0\r\n\r\n"
    sent, response, _ = exchange(reply, headers, bytes(size))
    head, _, body = sent.partition(b"\r\n\r\n")
    start, *lines = head.split(b"\r\n")
    own = [line for line in lines if not line.lower().startswith((b"host:", b"content-length:"))]
    assert (start, own) == (b"POST /x%2Fy:z?a=%2f+b HTTP/1.1", list(map(b": ".join, headers)))
    assert (body, response.headers.raw[0]) == (bytes(size), (b"X-Title", title))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (CHUNKED + b"0\r\n\r\n", b"hello and the end"),
        (OK + b"\r\nhello", b"hello and the end"),
        (CHUNKED, b"hello"),
        (HELLO[:-1], b"hell"),
    ],
)
def test_all_that_came_is_read_even_if_the_end_is_missing(reply, expected):
    assert exchange(reply)[2] == expected


def test_a_malformed_chunk_breaks_the_body_off():
    assert exchange(CHUNKED, then=b"zz\r\n")[2] == b"hello"


@pytest.mark.parametrize("reply", [b"", b"220 mail.example\r\n\r\n"])
def test_what_is_no_response_is_refused(reply):
    with pytest.raises(Refusal, match="RemoteProtocolError"):
        exchange(reply)


def certificate(path):
    """Writes a key, and its own certificate for `localhost`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(secret + draft.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


def test_https_needs_a_trusted_certificate_for_the_hosts_name(tmp_path, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own := certificate(tmp_path / "own.pem"))
    for trusted, host in ((certificate(tmp_path / "other.pem"), "localhost"), (own, "127.0.0.1")):
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        with pytest.raises(Refusal, match="ConnectError"):
            exchange(HELLO, tls=tls, host=host)
    assert exchange(HELLO, tls=tls, host="localhost")[2] == b"hello and the end"


def test_a_reader_that_is_far_behind_when_the_upstream_hangs_up_misses_nothing(tmp_path, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own := certificate(tmp_path / "own.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(own))
    reply = CHUNKED + (b"3e8\r\n" + bytes(1000) + b"\r\n") * 600 + b"0\r\n\r\n"
    body = exchange(reply, tls=tls, host="localhost")[2]
    assert body.split(bytes(600_000)) == [b"hello", b" and the end"]
