"""Files in Google Cloud Storage, at gs:// URLs. They are streamed, and never copied to a disk."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any

from google.api_core import exceptions as api
from google.auth import exceptions as auth
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.google_credentials import NO_CREDENTIALS, credentials_of, is_credential_outage
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings
from consistencia_assets.systems.files.finding import (
    MOST_FILES,
    WILDCARD,
    Found,
    StoredFile,
    require_no_table_format,
    search,
    table_roots_above,
)
from consistencia_assets.systems.files.formats import Unreadable

# A file up to this size is fetched with one request, which also checks its checksum. A larger one comes in such pieces.
_CHUNK_BYTES = 8 * 2**20
# By default, the client would keep trying for two minutes.
_LIMITS = {"timeout": CONNECT_TIMEOUT.total_seconds(), "retry": DEFAULT_RETRY.with_timeout(35)}
# A pattern is matched here, so more objects may be listed than are read.
_MOST_LISTED = 10 * MOST_FILES


class CloudFile(StoredFile):
    """One generation of an object. Every request names it, so a read fails if the object is replaced meanwhile."""

    def __init__(self, blob: Any) -> None:
        self._blob = blob
        self.name, self.version, self.size = f"gs://{blob.bucket.name}/{blob.name}", str(blob.generation), blob.size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # An object that is stored in gzip must come as it is stored, or the server would ignore each range of bytes.
        options = {"raw_download": True, **_LIMITS}
        with _translating_errors(self.name, is_listed=True):
            if self.size <= _CHUNK_BYTES:
                yield io.BytesIO(self._blob.download_as_bytes(**options))
            else:
                with self._blob.open("rb", chunk_size=_CHUNK_BYTES, **options) as file:
                    yield file

    def has_changed(self) -> bool:
        return False


def storage_client(settings: Settings) -> Any:
    """A client that uses Application Default Credentials, or no credentials if the settings name an emulator."""
    if host := settings.storage_emulator_host:
        endpoint = {"api_endpoint": host if "://" in host else f"http://{host}"}
        return storage.Client(None, AnonymousCredentials(), client_options=endpoint)
    with _translating_errors("Cloud Storage"):
        return storage.Client(None, credentials_of(settings))


def _has_a_match(bucket: Any, folders: Sequence[str], pattern: str) -> bool:
    """Whether the folder has an object that the pattern matches, or a folder of that name."""
    start = "/".join([*folders, pattern.partition("*")[0]])
    names = (blob.name for blob in islice(bucket.list_blobs(prefix=start, **_LIMITS), 1000))
    return any(name.endswith(pattern.partition("*")[2]) for name in names)


def find_in_cloud(client: Any, url: str) -> Found:
    """The files at a gs:// URL. An object that has exactly that name comes before a folder or a pattern."""
    bucket_name, _, path = url.removeprefix("gs://").partition("/")
    wildcard = WILDCARD.search(path)
    with _translating_errors(url):
        bucket = client.bucket(bucket_name)
        # Reading one object takes a lesser right than listing.
        if path and not path.endswith("/") and (blob := bucket.get_blob(path, **_LIMITS)):
            return Found([CloudFile(blob)])
        # The folder from which the pattern starts. Without a pattern, it is the whole path.
        root = path[: path.rfind("/", 0, wildcard.start()) + 1] if wildcard else f"{path.rstrip('/')}/".lstrip("/")
        for above in table_roots_above(root.split("/")[:-1]):
            require_no_table_format(url, partial(_has_a_match, bucket, above))
        blobs = list(islice(bucket.list_blobs(prefix=root, **_LIMITS), _MOST_LISTED + 1))
    if len(blobs) > _MOST_LISTED:
        raise Unreadable(url, f"its folder has over the limit of {_MOST_LISTED:,} objects. Name a smaller folder.")
    # Cloud Storage has no folders, so they are made up from the names. An object and a folder may share a name.
    tree: dict[str, Any] = {}
    for blob in blobs:
        *folders, name = blob.name.removeprefix(root).split("/")
        folder = tree
        for part in folders:
            if not isinstance(folder.setdefault(part, {}), dict):
                # The listing is sorted, so the object came first. Hadoop leaves an empty one to stand for its folder.
                if folder[part].size:
                    raise Unreadable(url, "an object and a folder in it have one name. Rename the object.")
                folder[part] = {}
            folder = folder[part]
        if name:
            folder[name] = blob

    def entries(entry: Any) -> Mapping[str, Any] | None:
        return entry if isinstance(entry, dict) else None

    return search(url, tree, [part for part in path[len(root) :].split("/") if part], entries, CloudFile)


@contextmanager
def _translating_errors(name: str, *, is_listed: bool = False) -> Iterator[None]:
    """Raises the errors of Google's libraries as `Unreadable`. `is_listed` says that the object was just there."""
    try:
        yield
    except api.NotFound:
        if is_listed:
            raise Unreadable(
                name, "it changed while it was read. Try again once it is written.", transient=True
            ) from None
        raise Unreadable(name, "its bucket does not exist. Check the URL.") from None
    except (api.Forbidden, api.Unauthorized):
        raise Unreadable(name, "this account may not read it. It needs roles/storage.objectViewer.") from None
    except (api.GoogleAPIError, auth.GoogleAuthError, DataCorruption, InvalidResponse, OSError) as error:
        if isinstance(error, auth.GoogleAuthError) and not is_credential_outage(error):
            raise Unreadable(name, NO_CREDENTIALS) from None
        cause = foreign(str(error).partition("\n")[0], kind_of(error))
        raise Unreadable(name, f"Cloud Storage failed: {cause}. Try again.", transient=True) from None
