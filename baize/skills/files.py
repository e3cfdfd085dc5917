"""Reads skills from folders, Markdown files and zips. Nothing of a zip is ever written to disk."""

import io
import re
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from baize.errors import Invalid, TooLarge
from baize.skills.pack import EVAL_FILE, SKILL_FILE, Pack, pack_of

MOST_UPLOAD_BYTES = 8 * 2**20
MOST_UNPACKED_BYTES = 8 * 2**20
MOST_ZIP_ENTRIES = 1000

_SKILL_NAMES = (SKILL_FILE.lower(),)
_EVAL_NAMES = (EVAL_FILE.lower(), "eval.yml")


def read_folder(folder: Path) -> dict[str, Pack]:
    """One skill for each subfolder that has a SKILL.md."""
    packs: dict[str, Pack] = {}
    for inner in _listing(folder):
        if inner.is_dir() and not inner.name.startswith(".") and _find(inner, _SKILL_NAMES):
            pack = read_path(inner)
            if packs.setdefault(pack.skill.id, pack) is not pack:
                raise Invalid(f"{inner}: another skill in this folder is called {pack.skill.id!r} too.")
    if not packs and _find(folder, _SKILL_NAMES):
        raise Invalid(f"{folder} is itself one skill. Name the folder that holds it.")
    return packs


def read_path(path: Path) -> Pack:
    """A skill's folder, its SKILL.md, or a file as it would be uploaded."""
    if not path.is_dir() and path.name.lower() not in _SKILL_NAMES:
        return read_upload(_bytes(path), path.name)
    folder = path if path.is_dir() else path.parent
    if not (file := _find(folder, _SKILL_NAMES)):
        raise Invalid(f"{folder} has no {SKILL_FILE}.")
    cases = _find(folder, _EVAL_NAMES)
    eval_yaml = _text(_bytes(cases), str(cases)) if cases else None
    return pack_of(_text(_bytes(file), str(file)), eval_yaml, f"{folder}/", folder.resolve().name)


def read_upload(data: bytes, name: str) -> Pack:
    stem, _, suffix = name.rpartition(".")
    if suffix.lower() == "zip":
        return _unzip(data, name)
    if suffix.lower() not in ("md", "markdown"):
        raise Invalid(f"{name}: a skill is a .md file, or a .zip with a {SKILL_FILE}.", field="file")
    return pack_of(_text(data, name), fallback_id="" if stem.lower() == "skill" else stem)


def _unzip(data: bytes, name: str) -> Pack:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = _entries(archive, name)
            found = [path for path in entries if path.name.lower() in _SKILL_NAMES]
            if len(found) != 1:
                raise Invalid(f"{name}: expected one {SKILL_FILE}, found {len(found)}.", field="file")

            def text(path: PurePosixPath) -> str:
                # Reading by size stops there, even if the entry inflates to more than it declares.
                with archive.open(entries[path]) as stream:
                    return _text(stream.read(entries[path].file_size + 1), f"{name}: {path}")

            folder = found[0].parent
            cases = (text(p) for p in entries if p.parent == folder and p.name.lower() in _EVAL_NAMES)
            return pack_of(text(found[0]), next(cases, None), f"{name}: ", folder.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
        raise Invalid(f"{name} cannot be read as a zip: {error}.", field="file") from None


def _entries(archive: zipfile.ZipFile, name: str) -> dict[PurePosixPath, zipfile.ZipInfo]:
    listed = archive.infolist()
    if len(listed) > MOST_ZIP_ENTRIES or sum(entry.file_size for entry in listed) > MOST_UNPACKED_BYTES:
        limit = f"{MOST_UNPACKED_BYTES >> 20} MiB in {MOST_ZIP_ENTRIES:,} files"
        advice = f"Only {SKILL_FILE} and {EVAL_FILE} are used."
        raise TooLarge(f"{name} unpacks to more than {limit}. {advice}", field="file")
    entries = {}
    for entry in listed:
        path = PurePosixPath(entry.filename.replace("\\", "/"))
        outside = path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", entry.filename)
        if outside or stat.S_ISLNK(entry.external_attr >> 16):
            raise Invalid(f"{name}: {entry.filename[:200]!r} may lead outside its folder.", field="file")
        # Other methods cannot be inflated a bounded piece at a time.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Invalid(f"{name}: pack it as a plain zip, without a password.", field="file")
        if "__MACOSX" not in path.parts:
            entries[path] = entry
    return entries


def _find(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((file for file in _listing(folder) if file.name.lower() in names), None)


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise Invalid(f"{folder} cannot be read: {error.strerror}.") from None


def _bytes(file: Path) -> bytes:
    try:
        if file.stat().st_size > MOST_UPLOAD_BYTES:
            raise TooLarge(f"{file} is larger than {MOST_UPLOAD_BYTES >> 20} MiB.")
        return file.read_bytes()
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from None


def _text(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text. Save it as UTF-8.", field="file") from None
