"""The obstore client for a URI, with its endpoint, region and credentials."""

import base64
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from obstore.store import AzureStore, GCSStore, HTTPStore, S3Store

from mvlib.storage.uris import WEB_SCHEMES, Uri

S3, GCS, AZURE, WEB = "s3", "gcs", "azure", "web"
SERVICES = {
    **dict.fromkeys(["s3", "s3a", "s3n"], S3),
    **dict.fromkeys(["gs", "gcs"], GCS),
    **dict.fromkeys(["abfs", "abfss", "az"], AZURE),
    **dict.fromkeys(WEB_SCHEMES, WEB),
}
# The driver reads these, so that its executors reach the same server. The first that is set counts.
ENDPOINT_VARIABLES = {
    S3: ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    GCS: ("STORAGE_EMULATOR_HOST",),
    AZURE: ("AZURE_STORAGE_ENDPOINT",),
}
REGION_VARIABLES = "AWS_REGION", "AWS_DEFAULT_REGION"
CREDENTIAL_PREFIXES = "AWS_", "AZURE_", "GOOGLE_"
GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
# The pauses between tries are random, and grow from 0.1 s to 15 s.
RETRIES: Any = {"max_retries": 20, "retry_timeout": timedelta(minutes=3)}
REQUEST_TIMEOUT = timedelta(minutes=2)


@dataclass(frozen=True, repr=False)  # it may hold keys
class Endpoint:
    """All that a process needs, beside its own credentials, to reach a bucket or a web server."""

    uri: Uri  # without a path, unless it is for one file on the web
    options: tuple[tuple[str, str], ...] = ()  # in obstore's terms

    @classmethod
    def of(cls, uri: Uri) -> "Endpoint":
        uri, service = uri._replace(path=""), SERVICES[uri.scheme]
        if service == WEB:
            return cls(uri)
        options = dict(parse_qsl(uri.query))
        if service == AZURE and "sig" in options:  # a shared access signature, as it is issued
            options = {"sas_key": uri.query}
        scheme = options.pop("scheme", "https")
        url = options.pop("endpoint_override", None) or _variable(ENDPOINT_VARIABLES[service])
        if url:
            options["endpoint"] = url if "://" in url else f"{scheme}://{url}"
        if service == S3 and "region" not in options:
            options["region"] = _variable(REGION_VARIABLES) or "us-east-1"
            if "endpoint" not in options:
                options["region"] = _aws_region(uri.host)
        return cls(uri, tuple(options.items()))

    @property
    def client(self) -> Any:
        """This process's client. It is made anew if the credentials in the environment change."""
        variables = (item for item in os.environ.items() if item[0].startswith(CREDENTIAL_PREFIXES))
        return _connect(self, tuple(variables))


@lru_cache(maxsize=16)
def _connect(endpoint: Endpoint, variables: tuple[tuple[str, str], ...]) -> Any:
    uri, service = endpoint.uri, SERVICES[endpoint.uri.scheme]
    options: dict[str, Any] = dict(endpoint.options)
    is_plain = options.get("endpoint", uri.scheme).partition(":")[0] == "http"
    http: dict[str, Any] = {"allow_http": is_plain, "timeout": REQUEST_TIMEOUT}
    options |= {"client_options": http, "retry_config": RETRIES}
    if service == S3:
        if "endpoint" in options:  # under this key too, or AWS_ENDPOINT_URL_S3 would outrank it
            options["aws_endpoint_url_s3"] = options["endpoint"]
        options = {"disable_bulk_delete": True} | options  # some S3 clones lack it
        return S3Store(uri.host, **_aws_credentials(uri.login, options) | options)
    if service == AZURE:
        return AzureStore.from_url(f"{uri.scheme}://{uri.host}", **options)
    if service == GCS:
        if url := options.pop("endpoint", None):  # an emulator, which must not get real tokens
            options = {"base_url": url, "bearer_token": "none"} | options
        elif "skip_signature" not in options:
            options |= _google_credentials()
        return GCSStore(uri.host, **options)
    if uri.login:
        login = base64.b64encode(":".join(uri.login).encode()).decode()
        http["default_headers"] = {"Authorization": f"Basic {login}"}
    url = f"{uri.scheme}://{uri.host}/{uri.path}?{uri.query}".removesuffix("?")
    return HTTPStore(url, **options)


def _aws_credentials(login: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    if login:
        # As plain options, they would be sent with the environment's session token.
        keys = {"access_key_id": login[0], "secret_access_key": login[1], "expires_at": None}
        return {"credential_provider": lambda: keys}
    if "AWS_ACCESS_KEY_ID" in os.environ or options.keys() & {"access_key_id", "skip_signature"}:
        return {}
    # obstore reads no profiles. boto3 is slow to import, and knows all of AWS's sources.
    from boto3 import Session
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        if (session := Session(region_name=options["region"])).get_credentials() is None:
            return {"skip_signature": True}  # for public buckets
    except BotoCoreError as error:
        raise ValueError(error) from None
    # boto3 hands out keys with as little as ten minutes left.
    return {"credential_provider": Boto3CredentialProvider(session, ttl=timedelta(minutes=10))}


def _google_credentials() -> dict[str, Any]:
    # obstore alone knows neither federated nor impersonated accounts.
    from google.auth import default
    from google.auth.exceptions import DefaultCredentialsError
    from obstore.auth.google import GoogleCredentialProvider

    try:
        return {"credential_provider": GoogleCredentialProvider(default(GOOGLE_SCOPES)[0])}
    except DefaultCredentialsError as error:
        if "GOOGLE_APPLICATION_CREDENTIALS" in os.environ:
            raise ValueError(error) from None
        return {"skip_signature": True}  # for public buckets


@lru_cache
def _aws_region(bucket: str) -> str:
    """Ask a bucket for its region, since obstore follows no redirect to another one."""
    from pyarrow.fs import resolve_s3_region

    return resolve_s3_region(bucket)


def _variable(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
