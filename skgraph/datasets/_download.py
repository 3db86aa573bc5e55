"""Reading a file of a data set, from the cache or else from its source."""

import hashlib
from pathlib import Path

from sklearn.datasets import fetch_file

from skgraph.datasets._common import check_number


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
    if content is None or sha256 not in (None, hashlib.sha256(content).hexdigest()):
        fault = "is missing" if content is None else "has the wrong SHA-256 checksum"
        raise OSError(
            f"{path} {fault}. Download it with {fetcher}(download_if_missing=True)."
        )
    return content


def _download(url: str, path: Path, sha256: str | None, n_retries: int) -> None:
    """Fetch a file, unless a copy with the right checksum is already there."""
    path.parent.mkdir(exist_ok=True)
    try:
        fetch_file(url, path.parent, path.name, sha256, n_retries=n_retries)
    except OSError as error:
        raise OSError(
            f"Could not get {url}: {error}\nName another source with base_url=..., or "
            f"copy the files into {path.parent}."
        ) from error
