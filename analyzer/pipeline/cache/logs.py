"""What the pipeline keeps between commands: each file's format, and each group's summary."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import Skipped
from turnclock.analyzer.pipeline.cache.keys import key_of
from turnclock.analyzer.pipeline.cache.quotes import with_places, with_texts
from turnclock.analyzer.pipeline.cache.store import Store
from turnclock.analyzer.pipeline.group import Group
from turnclock.analyzer.pipeline.reduce import Profile, Reduced
from turnclock.analyzer.readers import format_named
from turnclock.analyzer.readers.agent import Format, Head, JsonLines
from turnclock.analyzer.sources.walk import FoundFile

_KeptProfile = tuple[Any, Extras, list[int], bool, bool, bool]
_decode_group = msgspec.msgpack.Decoder(tuple[list[_KeptProfile], list[Skipped]]).decode
_decode_heads = msgspec.msgpack.Decoder(tuple[str, list[Head], list[bool]]).decode


class Cache:
    def __init__(self, folder: Path, settings: object) -> None:
        """`settings` is whatever else the results depend on, in a form with a complete `repr`."""
        self._store, self._settings = Store(folder), (os.getcwd(), settings)
        self._file_keys: dict[Path, bytes | None] = {}
        self._group_keys: dict[Group, bytes | None] = {}
        self.save = self._store.save

    def heads(self, files: Sequence[FoundFile]) -> dict[Path, tuple[Format, list[Head]]]:
        """The files that are known to be logs."""
        keys = {f.path: key_of((self._settings, f.label, f.named), [f.path]) for f in files}
        self._file_keys |= keys
        kept, known = self._store.get([key for key in keys.values() if key]), {}
        for path, key in keys.items():
            if key in kept:
                name, heads, beside = _decode_heads(kept[key])
                if beside == _neighbours(found := format_named(name), path):
                    known[path] = found, heads
        return known

    def keep_heads(self, path: Path, found: JsonLines, heads: list[Head]) -> None:
        if key := self._file_keys.get(path):
            self._store.put(
                key, msgspec.msgpack.encode((found.name, heads, _neighbours(found, path)))
            )

    def reduced(self, groups: Sequence[Group], variant: object) -> dict[Group, Reduced]:
        """It also notes each group's state, which must be taken before the group is read."""
        keys = {
            group: key_of((self._settings, variant, _layout(group)), group.files())
            for group in groups
        }
        self._group_keys |= keys
        kept, known = self._store.get([key for key in keys.values() if key]), {}
        for group, key in keys.items():
            if key in kept:
                profiles, skipped = _decode_group(kept[key])
                with suppress(OSError, ValueError):  # A log changed just now.
                    known[group] = Reduced([_restored(its, group) for its in profiles], skipped)
        return known

    def keep(self, group: Group, reduced: Reduced) -> None:
        """A file that could not be read may be readable next time, so such a group is not kept."""
        if (
            (key := self._group_keys.get(group))
            and not reduced.skipped
            and not any(map(_has_todays_price, reduced.profiles))
        ):
            with suppress(OSError, LookupError, OverflowError, UnicodeError):
                profiles = [
                    (
                        with_places(p.report, _paths(group)),
                        p.extras,
                        p.fingerprints,
                        p.forked,
                        p.is_stream,
                        p.is_export,
                    )
                    for p in reduced.profiles
                ]
                self._store.put(key, msgspec.msgpack.encode((profiles, reduced.skipped)))


def _restored(kept: _KeptProfile, group: Group) -> Profile:
    return Profile(with_texts(kept[0], _paths(group)), kept[1], None, *kept[2:])


def _neighbours(found: Format, path: Path) -> list[bool]:
    return [other.exists() for other in found.neighbours(path)]


def _layout(group: Group) -> object:
    logs = [
        (log.file.label, log.file.named, log.format.name, log.head, log.asked_for)
        for log in group.logs()
    ]
    return logs, [len(family.logs()) for family in group.families]


def _paths(group: Group) -> list[Path]:
    return [log.file.path for log in group.logs()]


def _has_todays_price(profile: Profile) -> bool:
    """A session without a date is priced at the day on which it is read."""
    return profile.report["session"]["startedAt"] is None and profile.report["pricing"]["estimated"]
