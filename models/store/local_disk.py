"""What SQLite needs of the disk that its file lies on."""

import shutil
from pathlib import Path, PurePath

import psutil

from ..errors import UsageError

_SHARES = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "ceph", "lustre", "webdav"}
_SHARES |= {"fuse.sshfs", "fuse.glusterfs", "fuse.rclone", "fuse.s3fs"}
_NO_ROOM_BYTES = 10**6


def refuse_share(file: Path) -> None:
    """The write-ahead log relies on shared memory and locks, which a share does not give."""
    if is_on_share(file.resolve()):
        raise UsageError(
            f"the database {file} is on a network share, where SQLite can lose or damage results. "
            "Stop Sparsight and move SPARSIGHT_HOME, or the file that SPARSIGHT_DATABASE_URL "
            "names, to a local disk, or use PostgreSQL. SPARSIGHT_STORAGE_URL may name the share"
        )


def is_on_share(path: PurePath) -> bool:
    """`path` is resolved, which on Windows turns a mapped drive into its server's name."""
    if path.drive:
        return not path.drive.endswith(":")
    mounts = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    nearest = next((str(each) for each in (path, *path.parents) if str(each) in mounts), "")
    return mounts.get(nearest) in _SHARES


def is_full(file: Path) -> bool:
    """SQLite reports most failures for want of room as a mere "disk I/O error"."""
    try:
        return shutil.disk_usage(file.parent).free < _NO_ROOM_BYTES
    except OSError:
        return False
