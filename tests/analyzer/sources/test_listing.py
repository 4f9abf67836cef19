import os
import time
from pathlib import Path

from turnclock.analyzer.sources import listing


def test_a_folder_is_searched_once_until_it_changes(monkeypatch):
    folder, searches, glob = Path("logs"), [], Path.glob
    folder.mkdir()
    monkeypatch.setattr(Path, "glob", lambda *own: (searches.append(own), glob(*own))[1])
    assert listing.globbed(folder, "*") == []
    (folder / "a").touch()
    assert listing.globbed(folder, "*") == [folder / "a"] and len(searches) == 2

    later = time.time_ns() + 10 * listing.COARSE_TICK_NS
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert listing.globbed(folder, "*") == listing.globbed(folder, "*") and len(searches) == 3
    (folder / "b").touch()
    os.utime(folder, ns=(later - 5 * listing.COARSE_TICK_NS,) * 2)
    assert listing.globbed(folder, "*") == [folder / "a", folder / "b"]
