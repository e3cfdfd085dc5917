"""Tells a dead worker from a slow one. Each holds a file lock, which only its death can take away."""

import fcntl
from pathlib import Path

from baize.store.stamps import new_id


class Worker:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.id = new_id("w")
        self._folder = folder
        # Locked before it gets the name that others look for.
        draft = folder / f"{self.id}.new"
        self._lock = draft.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        draft.rename(folder / f"{self.id}.lock")
        for path in folder.glob("*.lock"):
            self.is_alive(path.stem)

    def is_alive(self, worker: str) -> bool:
        """Also clears away the file of one that is not."""
        if worker == self.id:
            return True
        path = self._folder / f"{worker}.lock"
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def close(self) -> None:
        (self._folder / f"{self.id}.lock").unlink(missing_ok=True)
        self._lock.close()
