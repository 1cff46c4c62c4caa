"""Writing a run's page and figures, without replacing or deleting a file that graft did not make."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from graft.errors import GraftError, log
from graft.store.folder import DRAWN_LIST, PAGE, Folder
from graft.store.page_files import PageFiles
from graft.util.atomic import replacing, scratch_folder

# Each page that was written before there was a list has this in its head.
_PAGE_MARK = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-"


def write_drawn(run: Path, files: Mapping[str, bytes | None]) -> None:
    """Writes `files`, which are named from `run`, and removes those whose content is None.

    A list of hashes says what graft wrote. Any other figure stays as it is, and any other page is refused.
    """
    with Folder(run).locked():
        _write(run, files)


def write_page(
    run: Path, figures: Mapping[str, bytes | None], make_page: Callable[[PageFiles], bytes], most_inside: int
) -> None:
    """Writes the figures as `write_drawn` does, and the page with the parts that `make_page` adds.

    The new parts come first and the old ones go last, so that a kill leaves a page that has all of its own.
    """
    with Folder(run).locked():
        try:
            if (run / PAGE).is_file():
                _check_page(run, (run / PAGE).read_bytes())
            with scratch_folder(run) as scratch:
                parts = PageFiles(run, scratch, most_inside)
                _write(run, {**figures, PAGE: make_page(parts)})
                parts.finish()
        except OSError as error:
            raise GraftError(
                f"Cannot write the page in {run}: {error.strerror or error}. Mend that, then: graft report {run}"
            ) from error


def _check_page(run: Path, page: bytes) -> None:
    if not _is_ours(PAGE, page, _read_list(run), page):
        raise GraftError(f"{run / PAGE} is not a page that graft wrote. Move it away, then: graft report {run}")


def _write(run: Path, files: Mapping[str, bytes | None]) -> None:
    found = {name: (run / name).read_bytes() for name in files if (run / name).is_file()}
    listed = _read_list(run)
    page = found.get(PAGE, b"")
    _check_page(run, page)
    foreign = {name for name, old in found.items() if not _is_ours(name, old, listed, page) and old != files[name]}
    for name in sorted(foreign):
        if files[name] is not None:
            log.warning("%s is not graft's, so it stays. Move it away to get this run's figure there.", run / name)
    ours = {name: content for name, content in files.items() if name not in foreign}

    # Both versions of each file are listed first, so that a kill leaves neither of them unlisted.
    for name, new in ours.items():
        listed[name] = sorted({_hash(content) for content in (found.get(name), new) if content is not None})
    with replacing(run / DRAWN_LIST, follow_link=False) as scratch:
        scratch.write_text(json.dumps({name: hashes for name, hashes in listed.items() if hashes}))
    for name, new in ours.items():
        if new is None:
            (run / name).unlink(missing_ok=True)
            continue
        with replacing(run / name, follow_link=False) as scratch:
            scratch.write_bytes(new)


def _is_ours(name: str, content: bytes, listed: Mapping[str, list[str]], page: bytes) -> bool:
    """The list may be missing or behind, as after an older graft. A page holds a copy of each of its figures."""
    if not content or _hash(content) in listed.get(name, ()):
        return True
    return _PAGE_MARK in page and (name == PAGE or b"base64," + base64.b64encode(content) + b'"' in page)


def _read_list(run: Path) -> dict[str, list[str]]:
    try:
        return {name: list(hashes) for name, hashes in json.loads((run / DRAWN_LIST).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
