"""Which users may open a model file."""

import grp
import os
import shlex
import stat
from pathlib import Path
from typing import NamedTuple

from nbstore.errors import ModelError

# Writers make the journal in the folder, and setgid gives it the group that must roll it back.
_SHARED_FOLDER = stat.S_IRWXG | stat.S_ISGID


class Sharing(NamedTuple):
    group: str
    folder_fix: str | None
    """A command that the folder needs first, if it holds other things and was left alone."""


def share(path: Path, group: str | None) -> Sharing:
    """Let a group read and write the file. By default that is the folder's, if it is shared."""
    folder = path.parent.stat()
    is_for_group = folder.st_mode & (stat.S_ISGID | stat.S_IWGRP)
    is_public = folder.st_mode & stat.S_IWOTH
    try:
        gid = (folder if is_for_group and not is_public else path.stat()).st_gid
        if group:
            gid = int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
        os.chown(path, -1, gid)
        path.chmod(0o660)
        is_writable = folder.st_gid == gid and folder.st_mode & stat.S_IRWXG == stat.S_IRWXG
        is_alone = all(path.name in name for name in os.listdir(path.parent))
        if os.geteuid() in (0, folder.st_uid) and not is_public and (is_writable or is_alone):
            os.chown(path.parent, -1, gid)
            path.parent.chmod(folder.st_mode | _SHARED_FOLDER)
            is_writable = True
    except KeyError:
        raise ModelError(f"there is no group called {group!r}") from None
    except OSError as error:
        raise ModelError(f"{path} cannot be shared with that group: {error.strerror}") from error
    name = next(
        (entry.gr_name for entry in grp.getgrall() if entry.gr_gid == gid), group or str(gid)
    )
    quoted = shlex.quote(str(path.parent))
    fix = f"chgrp {name} {quoted} && chmod g+rwxs {quoted}"
    return Sharing(name, None if is_writable or is_public else fix)


def copy_access(original: Path, copy: Path) -> None:
    status = original.stat()
    try:
        os.chown(copy, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    except PermissionError:
        return  # The group's rights would go to another group, so it stays the owner's alone.
    copy.chmod(status.st_mode & 0o666)
