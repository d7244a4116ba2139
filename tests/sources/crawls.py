"""WARC records written out by hand, from the specification."""


def record(kind, url, block, content_type, date="2024-01-01T00:00:00Z"):
    header = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n"
        f"WARC-Record-ID: <urn:uuid:00000000-0000-0000-0000-000000000000>\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return header.encode() + block + b"\r\n\r\n"


def response(url, body, *headers, status=200, content_type="text/html", **options):
    lines = [f"HTTP/1.1 {status} Status", f"Content-Type: {content_type}", *headers, "", ""]
    block = "\r\n".join(lines).encode() + (body if isinstance(body, bytes) else body.encode())
    return record("response", url, block, "application/http; msgtype=response", **options)


def request(url):
    block = b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n"
    return record("request", url, block, "application/http; msgtype=request")
