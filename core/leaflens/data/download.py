"""One photo from its address to the cache, whole and checked, or not at all."""

import logging
from pathlib import Path

import pooch
import requests
from urllib3.exceptions import MaxRetryError

from leaflens.errors import DownloadError

_TIMEOUT = (3.05, 15)  # Seconds to connect, and between bytes: pages stay quick with no network.
_ATTEMPTS = 3
_CUT = (requests.exceptions.ChunkedEncodingError, requests.ReadTimeout, requests.ConnectionError)

pooch.get_logger().setLevel(logging.WARNING)


class UnreachableError(DownloadError):
    """The host cannot be reached at all, so its other photos are not worth trying."""


def fetch(url: str, sha256: str, target: Path) -> None:
    """Download `url` to `target`, trying again when the connection is cut."""
    target.parent.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
    for _ in range(_ATTEMPTS):
        try:
            pooch.retrieve(url, sha256, target.name, target.parent, downloader=downloader)
        except _CUT as error:
            if not isinstance(error.args[0], MaxRetryError):  # That one means no connection at all.
                continue
            raise UnreachableError(
                "The reference photos cannot be reached. Connect to the internet and run "
                "`leaflens data fetch`, or set LEAFLENS_DATA to a local copy."
            ) from error
        except requests.RequestException as error:
            raise DownloadError(f"The server did not give {url} ({error}). Try later.") from error
        except ValueError as error:
            raise DownloadError(
                f"{url} does not match its checksum, so it was thrown away. Try later."
            ) from error
        return
    raise DownloadError(f"The connection was cut {_ATTEMPTS} times during {url}. Try later.")
