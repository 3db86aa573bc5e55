"""Reading a file of a data set, from the cache or else from its source."""

import hashlib
import time
import warnings
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from skgraph._io.atomic import replacing
from skgraph.datasets._common import check_number

_TIMEOUT_SECONDS = 30  # of silence; a slow download may take as long as it needs
_PAUSE_SECONDS = 1


def read_verified(
    path: Path,
    sha256: str | None,
    fetcher: str,
    download: bool,
    base_url: str,
    n_retries: int,
) -> bytes:
    """Return the content of ``path``, after fetching it from ``base_url`` if needed."""
    check_number("n_retries", n_retries, 0, integer=True)
    if download:
        _download(f"{base_url.rstrip('/')}/{path.name}", path, sha256, n_retries)
    # The very bytes that will be parsed are checked, whatever their origin.
    content = path.read_bytes() if path.exists() else None
    if content is None or not _matches(content, sha256):
        fault = "is missing" if content is None else "has the wrong SHA-256 checksum"
        raise OSError(
            f"{path} {fault}. Download it with {fetcher}(download_if_missing=True)."
        )
    return content


def _matches(content: bytes, sha256: str | None) -> bool:
    return sha256 is None or sha256 == hashlib.sha256(content).hexdigest()


def _download(url: str, path: Path, sha256: str | None, n_retries: int) -> None:
    """Fetch a file, unless a copy with the right checksum is already there."""
    if path.exists():
        if sha256 is None or _matches(path.read_bytes(), sha256):
            return
        message = f"{path} has the wrong SHA-256 checksum: re-downloading from {url}."
        warnings.warn(message, stacklevel=2)
    path.parent.mkdir(exist_ok=True)
    try:
        content = _get_with_retries(url, sha256, n_retries)
        with replacing(path) as file:
            file.write(content)
    except (OSError, HTTPException) as error:
        raise OSError(
            f"Could not get {url}: {error}\nName another source with base_url=..., or "
            f"copy the files into {path.parent}."
        ) from error


def _get_with_retries(url: str, sha256: str | None, n_retries: int) -> bytes:
    for _ in range(n_retries):
        try:
            return _get(url, sha256)
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and not _is_temporary(error.code):
                raise
            warnings.warn(f"Retry downloading from {url}: {error}", stacklevel=2)
        time.sleep(_PAUSE_SECONDS)
    return _get(url, sha256)


def _is_temporary(status: int) -> bool:
    busy = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS
    return status in busy or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _get(url: str, sha256: str | None) -> bytes:
    """Make one attempt. scikit-learn's ``fetch_file`` would take no timeout."""
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()  # raises if it is shorter than announced
    except HTTPError as error:
        error.close()  # it holds the connection
        raise
    if not _matches(content, sha256):
        name = url.rpartition("/")[2]
        raise OSError(f"The SHA-256 checksum of {name} is not the expected {sha256}.")
    return content
