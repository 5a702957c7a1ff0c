"""File operations that are whole on disk once they return."""

import hashlib
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

_ACCESS_LIST = "system.posix_acl_access"


def digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None where there is no file."""
    if not path.is_file():
        return None
    sha = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            sha.update(chunk)
    return sha.hexdigest()


def write(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def copy(source: Path, destination: Path) -> None:
    """Copies the contents alone, so a copy of a read-only or linked file is an ordinary one."""
    shutil.copyfile(source, destination)
    with destination.open("r+b") as file:
        os.fsync(file.fileno())


def copy_access(source: Path, destination: Path, *also: Path) -> None:
    """Lets whoever could read `source`, and each of `also`, read `destination`, and nobody else.

    Its owner may always change it.
    """
    copy_owner(source, destination)
    _copy_access_list(source, destination)
    mode, group = 0o777, destination.stat().st_gid
    for status in map(Path.stat, (source, *also)):
        mode &= status.st_mode
        if status.st_gid != group:  # its members get only what everyone had
            mode &= 0o707 | (status.st_mode & 0o007) << 3
    destination.chmod(mode | (0o700 if destination.is_dir() else 0o600))


def _copy_access_list(source: Path, destination: Path) -> None:
    """Where there is a list, the group's bits are a limit on its entries, and not the group's."""
    if sys.platform == "linux":
        with suppress(OSError):  # none was inherited, or the file system has no lists
            os.removexattr(destination, _ACCESS_LIST)
        with suppress(OSError):
            os.setxattr(destination, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))


def copy_owner(source: Path, destination: Path) -> None:
    if not hasattr(os, "chown"):
        return
    status = source.stat()
    # Only root may give a file away; anyone may hand it to a group of their own.
    for user in (status.st_uid, -1):
        with suppress(OSError):
            os.chown(destination, user, status.st_gid, follow_symlinks=False)
            return


def move(source: Path, destination: Path) -> None:
    """Renames atomically. A link at the destination is replaced, never written through."""
    _allow_deleting(destination)
    source.replace(destination)
    sync_folder(destination.parent)


def remove(path: Path) -> None:
    _allow_deleting(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _allow_deleting(path: Path) -> None:
    """Windows neither deletes nor replaces a read-only file."""
    if sys.platform == "win32" and path.exists() and not path.is_symlink():
        path.chmod(path.stat().st_mode | stat.S_IWRITE)
        for entry in path.iterdir() if path.is_dir() else ():
            _allow_deleting(entry)


def sync_folder(path: Path) -> None:
    if sys.platform == "win32":  # it cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
