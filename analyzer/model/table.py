"""A list of rows that is kept by column.

A history has hundreds of thousands of requests and calls. Sums across it read a few columns, and
only a view of one session builds its rows.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain, repeat
from typing import Any, TypeVar

from msgspec import msgpack

Columns = dict[str, list[Any]]
Packed = dict[str, bytes]
"""Each column as MessagePack, which takes a tenth of the memory."""

_Key = TypeVar("_Key", bound=Hashable)


def packed(columns: Columns) -> Packed:
    return dict(zip(columns, map(_packed, columns.values()), strict=True))


def _packed(values: list[Any]) -> bytes:
    """A column that repeats a few words, such as a model's name, gets a byte for each row."""
    if values and type(values[0]) is str and len(words := dict.fromkeys(values)) <= 256:
        codes = dict(zip(words, range(256), strict=False))
        return msgpack.encode(
            {"words": list(words), "codes": bytes(map(codes.__getitem__, values))}
        )
    return msgpack.encode(values)


class Rows(Sequence[Any]):
    """Its rows are dicts with the keys in `names`. `column` loads one key of all rows."""

    def __init__(self, names: Iterable[str], column: Callable[[str], list[Any]]) -> None:
        self.names, self.column = names, column

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]]) -> "Rows":
        """A key that the rows lack is a column of nulls."""
        if isinstance(rows, Rows):
            return rows
        return cls(rows[0] if rows else (), lambda name: [row.get(name) for row in rows])

    @classmethod
    def from_columns(cls, columns: Columns) -> "Rows":
        return cls(columns, columns.__getitem__)

    @classmethod
    def unpacked(cls, columns: Packed, names: Iterable[str] = ()) -> "Rows":
        """A column that was not packed is all nulls."""

        return cls(names or columns, partial(_unpacked, columns))

    @classmethod
    def joined(cls, tables: Sequence["Rows"]) -> "Rows":
        def column(name: str) -> list[Any]:
            return list(chain.from_iterable([table.column(name) for table in tables]))

        return tables[0] if len(tables) == 1 else cls(tables[0].names if tables else (), column)

    def with_columns(self, **columns: Callable[[], list[Any]]) -> "Rows":
        """Replaces or adds columns, which are computed when they are used.

        A new column can be read with `column`, but does not appear in the rows.
        """
        return Rows(
            self.names, lambda name: columns[name]() if name in columns else self.column(name)
        )

    def kept(self) -> "Rows":
        """The same table, but each column is loaded only once."""
        return Rows(self.names, cache(self.column))

    def grouped(self, keys: list[_Key]) -> dict[_Key, "Rows"]:
        """Divides the rows among their keys. `keys` has one for each row."""
        if keys and keys.count(keys[0]) == len(keys):
            return {keys[0]: self}
        places: dict[_Key, list[int]] = defaultdict(list)
        for index, key in enumerate(keys):
            places[key].append(index)
        whole = self.kept().column

        def part(indexes: list[int], name: str) -> list[Any]:
            values = whole(name)
            return [values[index] for index in indexes]

        return {key: Rows(self.names, partial(part, own)) for key, own in places.items()}

    def zipped(self, *names: str) -> Iterator[tuple[Any, ...]]:
        return zip(*map(self.column, names), strict=True)

    def __iter__(self) -> Iterator[Any]:
        return map(dict, map(zip, repeat(self.names), self.zipped(*self.names)))

    def __len__(self) -> int:
        return len(self.column(name)) if (name := next(iter(self.names), None)) else 0

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    @cached_property
    def _rows(self) -> list[Any]:
        return list(iter(self))


def _unpacked(columns: Packed, name: str) -> list[Any]:
    if name not in columns:
        return [None] * len(_unpacked(columns, next(iter(columns))))
    values = msgpack.decode(columns[name])
    if isinstance(values, list):
        return values
    words, codes = values["words"], values["codes"]
    return words * len(codes) if len(words) == 1 else [words[code] for code in codes]


def column(rows: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    return Rows.of(rows).column(name)
