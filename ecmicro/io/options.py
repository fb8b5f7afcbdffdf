"""The options for reading areas, and those that many readers share."""

from pathlib import Path

from ecmicro.core.options import Files, Option, Options, Roles

# A glob that is meant for a shapefile also finds these.
SHAPEFILE_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".xml")

SHEET = Option("sheet", str, "The sheet to read.", "NAME")
DECIMAL = Option("decimal", str, "A point or a comma, if the file leaves it open.", "MARK")


def columns(roles: str, flag: str | bool = "--column", needs: tuple[str, ...] = ()) -> Option:
    """Declare the option that says which column plays which role."""
    return Option("columns", Roles, roles, "ROLE=NAME", flag=flag, needs=needs)


AREAS = Options(
    "areas",
    Option("file", Path, "The areas' polygons, or a table with coordinates.", flag="--areas"),
    columns(
        "The areas' column for area_id, income, households, name, lon, lat, x or y.",
        "--area-column",
    ),
    Option("id_pattern", str, flag=False),
    Option("crs", str, "The areas' coordinate system, if the file names none.", "CRS"),
    Option("layer", str, "The layer of the area file.", "NAME"),
)
ATTRIBUTES = Options(
    "attributes",
    Option("file", Files, "Tables, such as of income, to join to the areas.", flag="--attributes"),
    columns("", flag=False),
    Option("id_pattern", str, flag=False),
    Option("sheet", str, flag=False),
    Option("decimal", str, flag=False),
)
