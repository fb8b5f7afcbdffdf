"""The options for reading usage, and the privacy rule."""

from ecmicro.core.limits import MEMORY_GB
from ecmicro.core.options import Files, Names, Option, Options
from ecmicro.io.options import DECIMAL, columns

USAGE = Options(
    "usage",
    Option(
        "files",
        Files,
        "Area totals or bills: CSV, TSV, Excel, Parquet, gzip, zip, a folder or a glob.",
    ),
    Option(
        "customer_class",
        Names,
        "Customer classes to add up; the residential ones by default.",
        "NAME",
        flag="--class",
    ),
    Option("without_solar", bool, "Leave out homes with rooftop solar.", default=False),
    columns("The column for area_id, month, usage, households, hec, class, account_id, start, ..."),
    Option("id_pattern", str, "The id within its cell.", "REGEX"),
    Option(
        "fuel",
        str,
        "The fuel to read, if there are both; electricity by default.",
        choices=("electricity", "gas"),
        check="io.fuels:stated_fuel",
    ),
    Option("unit", str, "Such as kWh, therms or CCF, if the file does not say.", "UNIT"),
    Option("heat_content", float, "Therms per CCF, for gas by volume.", "THERMS"),
    Option("sheet", Names, "The sheet to read.", "NAME"),
    DECIMAL,
    Option("first_month", str, "Leave out earlier months.", "YYYY-MM"),
    Option("last_month", str, "Leave out later months.", "YYYY-MM"),
    Option(
        "months_per_bill",
        int,
        "Of area totals; by default each area's is detected.",
        at_least=1,
        at_most=3,
    ),
    Option("table", str, "The bills' table in a DuckDB file.", "NAME"),
    Option(
        "end_inclusive",
        bool,
        "Whether a bill's end date is billed; by default the bills decide.",
        negative="--end-exclusive",
    ),
    Option("memory_gb", float, "The memory limit for bills.", "GB", MEMORY_GB),
)
# A tariff prorates a bill by its days, so the rate design reads bills without this.
CALENDARISATION = Options(
    "usage",
    Option("degree_days", Files, "Daily weather to spread bills over days by.", keyword="weather"),
)
PRIVACY = Options(
    "privacy",
    Option("min_accounts", int, "Mask groups with fewer.", default=15),
    Option("max_share", float, "Mask groups where one account has more.", "S", 0.15),
)
