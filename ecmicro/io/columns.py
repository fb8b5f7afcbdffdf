"""Which column of a table plays which role."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.tables import NotThisTable, Table

# Each role lists patterns for a column's key, the surest first. The first pattern that matches
# anything decides, so a `zip` column is the area even when a `state` column stands beside it.
AREA_ID = (
    r"areaid",
    r"(service|customer|premise)?(zip|zcta|post|postal)5?(code|ce)?(10|20)?|zipcodetabulationarea"
    r"|geoid(10|20|2)?|(census)?(tract|blockgroup|bg)(id|geoid|fips)?|area(code)?",
    r"(county)?fips(code)?|[lm]soa\d*(cd|code)?",
    r"id2?|(county|city|town|district|region|neighbou?rhood|municipality)(id|code|name)?",
    r"state(id|code|name)?|geography",
)
LON = (
    r"lon|long|lng|longitude",
    r"(centroid|center|centre|intpt)?(lon|long|longitude)(dd|deg|10|20)?",
)
LAT = (r"lat|latitude", r"(centroid|center|centre|intpt)?(lat|latitude)(dd|deg|10|20)?")
X = (r"x", r"x(coord|coordinate|m|km)|easting|pointx")
Y = (r"y", r"y(coord|coordinate|m|km)|northing|pointy")
# As billing systems shorten their headings.
ABBREVIATIONS = {
    "cd": "code", "dt": "date", "nbr": "number", "svc": "service", "serv": "service",
    "pres": "present", "curr": "current", "cur": "current", "yrmo": "yearmonth", "qty": "quantity",
    "res": "residential", "rs": "rateschedule", "sched": "schedule", "trans": "transaction",
    "txn": "transaction", "pk": "peak", "onpk": "onpeak", "offpk": "offpeak", "midpk": "midpeak",
    "del": "delivered", "rec": "received", "recd": "received", "gen": "generation", "tod": "tou",
}  # fmt: skip


class AmbiguousColumn(InputError):
    """Several columns could play one role."""

    def __init__(self, table: Table, role: str, candidates: Sequence[str]) -> None:
        self.role, self.candidates = role, list(candidates)
        names = " and ".join(map(repr, candidates[:6]))
        super().__init__(
            f"{table.source}: {names} could each be the {role} column. Choose one "
            f"{_how_to_choose(table, role)}."
        )


def key(name: str) -> str:
    """Reduce a name to its letters and digits, so that its case and spacing do not matter.

    >>> key(" Total kWh ")
    'totalkwh'
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def words(name: str) -> list[str]:
    """Split a heading or a label into words, in lower case.

    >>> words("SvcZip"), words("KWH_ONPK"), words("TotalkWh")
    (['svc', 'zip'], ['kwh', 'onpk'], ['total', 'kwh'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"([kMG]?)Wh", r" \1wh ", name))
    return [key(word) for word in re.findall(r"[^\W_]+", spaced)]


def spelled_out(name: str) -> str:
    """Return a heading's `key`, with its abbreviations written out."""
    return "".join(ABBREVIATIONS.get(word, word) for word in words(name))


def advice(role: str, *columns: str) -> str:
    """Spell the option that gives columns a role, so that it can be pasted into a shell."""
    names = ",".join(columns)
    return f"--column {role}=" + (names if re.fullmatch(r"[\w,.-]+", names) else shlex.quote(names))


def named_columns(table: Table, names: str) -> list[str]:
    """Return the column that is named, or several with commas between them."""
    try:
        return [named_column(table, names)]
    except NotThisTable:
        return [named_column(table, name.strip()) for name in names.split(",")]


def named_column(table: Table, name: str) -> str:
    """Return the column that the user means by ``name``."""
    if name in table.frame:
        return name
    for spelling in (str, table.heading):
        matches = [column for column in table.frame if key(spelling(column)) == key(name)]
        if len(matches) == 1:
            return matches[0]
    raise NotThisTable(f"{table.source}: there is no column {name!r}. {list_columns(table)}")


def find_column(
    table: Table,
    role: str,
    patterns: Sequence[str],
    chosen: Mapping[str, str] | None = None,
    *,
    among: Iterable[str] | None = None,
    simplify: Callable[[str], str] = key,
    same: Callable[[str, str], bool] | None = None,
) -> str | None:
    """Return the column that plays ``role``, or None if there is none.

    Parameters
    ----------
    chosen
        The user's own choices, from role to column name.
    among
        The columns to consider; all by default.
    same
        Says whether two columns hold the same thing, in which case they are not rivals.
    """
    chosen = chosen or {}
    if role in chosen:
        return named_column(table, chosen[role])
    taken = {key(name) for names in chosen.values() for name in (names, *names.split(","))}
    free = [c for c in (table.frame if among is None else among) if key(c) not in taken]
    for pattern in patterns:
        for spelling in (str, table.heading, table.label, spelled_out):
            matches = [c for c in free if re.fullmatch(pattern, simplify(spelling(c)))]
            if len(matches) > 1 and not (same and all(same(matches[0], c) for c in matches[1:])):
                raise AmbiguousColumn(table, role, matches)
            if matches:
                return matches[-1]
    return None


def missing_column(table: Table, role: str, meaning: str) -> NotThisTable:
    """Return the error for a role that no column plays."""
    return NotThisTable(
        f"{table.source}: no column was recognised as {meaning}. {list_columns(table)} "
        f"Name the one {_how_to_choose(table, role)}."
    )


def _how_to_choose(table: Table, role: str) -> str:
    if table.option is None:
        return f"by renaming it {role}"
    return f"with {table.option} {role}=NAME"


def require_roles(chosen: Mapping[str, str], roles: Sequence[str]) -> None:
    """Refuse a choice of columns that names a role which does not exist."""
    if unknown := [role for role in chosen if role not in roles]:
        raise InputError(f"{unknown[0]!r} is not a column role. The roles are {', '.join(roles)}.")


def list_columns(table: Table) -> str:
    """Name the table's columns, for a message."""
    return f"Its columns are {quote_some(table.frame.columns, 12)}."
