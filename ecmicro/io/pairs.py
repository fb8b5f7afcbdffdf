"""Small tables keyed by area: a user's own zones, and a user's own neighbours."""

import re
from pathlib import Path

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.spelling import takes
from ecmicro.io.columns import find_column, missing_column
from ecmicro.io.files import PathLike
from ecmicro.io.ids import id_column, read_ids
from ecmicro.io.tables import Table, read_each, read_table

ZONE = (r"zone", r".*(zone|cz|territory)(id|name|code)?")


@takes()
def read_zone_table(source: PathLike | pd.DataFrame) -> pd.Series:
    """Read each area's zone from a table such as ``zones.csv``.

    Parameters
    ----------
    source
        Any table with a column of area ids and one of zones.

    Returns
    -------
    pandas.Series
        By ``area_id``. Whole numbers stay numbers, and a name has one spelling.

    Examples
    --------
    >>> read_zone_table(pd.DataFrame({"ZIP": ["94110", "95814"], "Zone": ["T", "S"]})).to_dict()
    {'94110': 'T', '95814': 'S'}
    """
    return max(read_each(source, _zones), key=len)


def zone_key(label: object) -> str:
    """Reduce a zone's name to what is the same however it is typed."""
    text = re.sub(r"[\s_-]+", " ", str(label).strip().casefold())
    return re.sub(r"^0+(?=\d+$)", "", text)


def one_spelling(zones: pd.Series) -> pd.Series:
    """Give each zone its commonest spelling. ``attrs["respelled"]`` lists the others."""
    commonest: dict[str, object] = {}
    spellings = {
        label: commonest.setdefault(zone_key(label), label) for label in zones.value_counts().index
    }
    if respelled := [f"{old} = {new}" for old, new in spellings.items() if old != new]:
        zones = zones.map(spellings)
        zones.attrs["respelled"] = respelled
    return zones


def _zones(table: Table) -> pd.Series:
    id_name = id_column(table)
    others = [column for column in table.frame if column != id_name]
    column = find_column(table, "zone", ZONE, among=others) or (
        others[0] if len(others) == 1 else None
    )
    if column is None:
        raise missing_column(table, "zone", "the zone")
    zones = read_ids(table, column).astype(str).set_axis(read_ids(table, id_name).astype(str))
    zones = zones[zones.ne("") & (zones.index != "")].rename("zone").rename_axis("area_id")
    zones = one_spelling(zones)
    return zones.astype(int) if zones.str.fullmatch(r"0|[1-9][0-9]{0,8}").all() else zones


def read_neighbour_pairs(path: PathLike) -> pd.DataFrame:
    """Read pairs of area ids from the first two columns of a table, or from a GAL file."""
    if Path(path).suffix.lower() == ".gal":
        from libpysal.graph import read_gal

        try:
            adjacency = read_gal(str(path)).adjacency
        except (OSError, ValueError, IndexError) as error:
            raise InputError(
                f"{Path(path).name}: cannot be read as a GAL file ({error})."
            ) from None
        return adjacency[adjacency != 0].index.to_frame(index=False)
    table = read_table(path)
    if table.frame.shape[1] < 2:
        raise InputError(f"{table.source}: neighbours need two columns of area ids.")
    return pd.DataFrame(
        {name: read_ids(table, name).astype(str) for name in table.frame.columns[:2]}
    )
