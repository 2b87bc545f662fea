"""Reading a user's text file: a list, a label track or cookies."""

from pathlib import Path

from earmark.errors import InputError

MAX_BYTES = 10**9  # Ten times AudioSet's longest list.
MAX_LINES = 20_000_000
_CHUNK_BYTES = 1 << 20
_ARCHIVE_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")  # zip and xlsx, xls, gzip.


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with no byte-order mark, and with every line ending as a newline."""
    try:
        text = _read_bytes(path).decode("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"No file {path}.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. It should be a file.") from None
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise InputError(f"{path}, line {line}: not UTF-8. Save it again as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytearray:
    """Read in chunks, so that a binary file is rejected early and an endless pipe is cut off."""
    content, lines, size = bytearray(), 0, path.stat().st_size
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if not content and chunk.startswith(_ARCHIVE_MAGIC):
                raise InputError(f"{path} is a workbook or an archive. Save it as CSV, in UTF-8.")
            content += chunk
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if max(size, len(content)) > MAX_BYTES or lines > MAX_LINES:
                raise InputError(
                    f"{path} is too large: a manifest may have {MAX_BYTES / 1e9:g} GB "
                    f"and {MAX_LINES:,} lines. Split it."
                )
            if b"\0" in chunk:
                line = len(content[: content.index(b"\0") + 1].splitlines())
                raise InputError(f"{path}, line {line}: not UTF-8 text. Save it again as UTF-8.")
    return content
