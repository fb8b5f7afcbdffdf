"""The columns that say what a row of use is: whose, of which fuel, and which part of a bill.

Bills and area totals share them. They are known by their values as well as by their names.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io import fuels
from ecmicro.io.columns import advice, key, named_columns, spelled_out, words
from ecmicro.io.dates import looks_like_date
from ecmicro.io.numbers import is_missing, looks_like_number
from ecmicro.io.tables import Table

ROLES = (
    "class", "fuel", "unit", "schedule", "heating", "programme", "segment", "solar", "direction",
    "part", "ignore",
)  # fmt: skip
# More distinct values than this in a column are ids or measures, not labels.
MOST_LABELS = 40

YES, NO = r"y|yes|t|true|x|1|10", r"n|no|f|false|0|00"
# These two are matched against a label's words, with spaces between them. 440 is FERC's account.
RESIDENTIAL = (
    r"(?<!non)(?<!non )(resid|domestic|\b(res|resi|rs)\d*\b)|^(r|440|house|home)$"
    r"|(single|multi) ?family|apartment|household"
)
BUSINESS = (
    r"commerc|industr|agricult|business|non ?(res|dom)|government|municipal|lighting"
    r"|general ?service|\b(com|comm|ind|ag|agr|[sml]?gs)\d*\b|^([cia]|44[2-8])$"
)
TOTAL = r".*total.*|all(?!elec).*|net|sum"
# A register of these names is often the sum of the others, and its figures show whether it is.
MAYBE_TOTAL = r"0*|(1\D0\D)?[12]\.8\.0\b.*"
PERIOD = r"(super|on|off|mid|part|partial|semi|critical|non)*peak|shoulder|overnight"
TIER = r"(?:tier|block|step)(\d\d?)"
IMPORT = r"import(?:s|ed)?|delivered|fromgrid|inflow"
EXPORT = r"export(?:s|ed)?|received|togrid|feedin|backfeed|surplus|excess|outflow|returned"
# On a register this is what a home sends out; in a heading it may be all that its panels make.
SOLAR = r"generat(?:ion|ed)|solar|credit"
PRODUCTION = r"production|produced"
# In a column that is named for the direction, shorter words and codes are enough.
INWARD = r"in|i|d|f|forward|consum(ption|ed)|usage|purchased"
OUTWARD = r"out|e|x|r|reverse|sold"

NAMES = {
    "heating": r"(primary|space|home)?heat(ing)?(type|fuel|code|source)?|(is)?allelectric(flag)?",
    "unit": r"(usage|energy|billing|consumption)?(units?(name|code|type)?|uom|units?ofmeas.*)",
    "class": r"(customer|cust|revenue|service|account|rate)?(class|sector|segment)(code|name)?"
    r"|customer(type|category)",
    "schedule": r"(rate|tariff)(schedule|plan)?(code|name|id)?|(price)?plan|schedule",
    "programme": r"(discount|assistance)?program(me)?(name|code)?|discount",
    "direction": r"(energy|flow|meter)?(direction|flow)(code|type)?|importexport",
    "part": r"(tou|timeofuse|rate|tariff|price|pricing|time)?(period|bucket|band)(name|code|id)?"
    r"|tou(code)?|timeofuse|season|(usage|rate|price)?(tier|block|step)(no|num|number|name|level)?"
    r"|(meter)?register(id|no|num|number|name|code|type)?",
}
PROGRAMME_FLAG = r"(is|on|has)?(care|fera|liheap|lowincome|lifeline|medical(baseline)?)(flag|ind)?"
SOLAR_FLAG = (
    r"(is|on|has)?(rooftop)?(solar(pv)?|pv|nem|netmeter(ed|ing))(customer|account|flag|ind)?"
)
SOLAR_RATE = r"\b(nem\d?|nbt|solar|net (meter|bill)\w*)\b"
# A column of this name may hold one-letter codes.
CODED = r".*(type|category|code|class|sector|fuel|commodity|service|utility|product)"
APPLIANCE = r".*(heat|cook|stove|range|dryer|appliance|backup|secondary).*"


class Kind(NamedTuple):
    """What the labels of a row say.

    Attributes
    ----------
    customer_class
        None if the table has no such column.
    unit, scale
        A key of `fuels.UNITS` or the cell's own text, and the multiple of it that is counted.
    segment, part
        What else tells groups of customers apart, and which part of a bill the row is.
    exported
        Names the table, if the row is energy sent to the grid. Each table has its own sign for it.
    is_total, may_be_total
        Whether a label says that the row sums up others, or leaves that open.
    origin
        The class, the fuel and the period that the name of the file or sheet holds, if any.
    tier
        From 1, or 0 if the row is no tier.
    solar
        Whether a flag or the rate says that the customers have rooftop solar.
    """

    customer_class: str | None = None
    fuel: str = ""
    unit: str = ""
    scale: float = 1.0
    schedule: str = ""
    heating: str = ""
    programme: str = ""
    segment: str = ""
    part: str = ""
    exported: str = ""
    is_total: bool = False
    tier: int = 0
    may_be_total: bool = True
    origin: tuple[str, str, str] = ("", "", "")
    solar: bool = False


@dataclass(frozen=True)
class Labels:
    """A table's label columns, by role."""

    source: str
    roles: Mapping[str, Sequence[str]]

    @property
    def columns(self) -> list[str]:
        """Those that make a row's kind."""
        named = (c for role, columns in self.roles.items() for c in columns if role != "ignore")
        return list(dict.fromkeys(named))

    def of(self, *roles: str) -> list[str]:
        """Return the columns of these roles."""
        return [column for role in roles for column in self.roles.get(role, ())]

    def kind(self, cells: Mapping[str, str], of_column: Kind) -> Kind:
        """Return a row's kind, from its labels and from what its column of use says."""

        def joined(role: str) -> str:
            return "+".join(filter(None, (_label(role, c, cells[c]) for c in self.of(role))))

        label = joined("class") if self.of("class") else None
        texts = [cells[column] for column in self.of("direction", "part")]
        parts = {column: spelled_out(cells[column]) for column in self.of("direction", "part")}
        tiers = [_tier(column, text) for column, text in parts.items()]
        outward = any(_is_outward(cells[c], c in self.of("direction")) for c in parts)
        # What a home's panels make is neither its use nor its export.
        made = next((text for text in texts if re.search(PRODUCTION, key(text))), "")
        in_name = split_class(label or "")[0] or split_class(joined("schedule"))[0]
        unit = fuels.unit_named(joined("unit")) or joined("unit")
        flagged = any(
            not re.fullmatch(f"|{NO}|no[nt].*|na", key(cells[c])) for c in self.of("solar")
        )
        rate = " ".join(words(joined("schedule")))
        return Kind(
            label,
            made or fuels.stated_fuel(joined("fuel")) or in_name or of_column.fuel,
            unit or of_column.unit,
            1.0 if unit else of_column.scale,
            joined("schedule"),
            joined("heating"),
            joined("programme"),
            joined("segment") + "solar" * flagged,
            "/".join(filter(None, [of_column.part, *parts.values()])),
            self.source if outward else of_column.exported,
            any(re.fullmatch(TOTAL, text) for text in parts.values()),
            max([of_column.tier, *tiers]),
            not of_column.part and all(re.fullmatch(MAYBE_TOTAL, text) for text in texts),
            _origin(self.source),
            flagged or (re.search(SOLAR_RATE, rate) is not None and "non" not in rate.split()),
        )


def find_labels(table: Table, chosen: Mapping[str, str], taken: Collection[str] = ()) -> Labels:
    """Recognise the label columns among those that are not ``taken``."""
    roles = {role: named_columns(table, chosen[role]) for role in ROLES if role in chosen}
    named = {key(name) for name in chosen.values()} | {key(c) for cs in roles.values() for c in cs}
    values = {
        column: _distinct(table, column)
        for column in table.frame
        if column not in taken and key(column) not in named
    }

    def claim(role: str, test: Callable[[str, list[str]], object], several: bool = False) -> None:
        found = [column for column, texts in values.items() if test(spelled_out(column), texts)]
        if found and (several or role not in roles):
            found = found if several else found[:1]
            roles[role] = [*roles.get(role, ()), *found]
            # A rate's name may be all that shows the class.
            for column in found if role != "schedule" else ():
                del values[column]

    def is_named(role: str, name: str) -> bool:
        return re.fullmatch(NAMES[role], name) is not None

    claim("heating", lambda name, _: is_named("heating", name))
    claim("unit", lambda name, texts: is_named("unit", name) and not _numeric(texts))
    claim("unit", lambda _, texts: _all(texts, f"{fuels.ANY_UNIT}|{fuels.OTHER_QUANTITIES}", 2))
    claim("fuel", _holds_fuels)
    claim("schedule", lambda name, texts: is_named("schedule", name) and not _prices(texts))
    claim("class", lambda name, texts: is_named("class", name) and _holds_classes(name, texts))
    rates = [spelled_out(column) for column in roles.get("schedule", ())]
    claim("class", lambda name, texts: _holds_classes(name, texts, only=name in rates))
    claim("class", lambda name, _: is_named("class", name))
    if "programme" not in chosen:
        claim("programme", lambda name, texts: is_named("programme", name) and not _prices(texts))
        claim(
            "programme",
            lambda n, t: re.fullmatch(PROGRAMME_FLAG, n) and _all(t, f"{YES}|{NO}"),
            True,
        )
    claim("solar", lambda n, t: re.fullmatch(SOLAR_FLAG, n) and _all(t, f"{YES}|{NO}"))
    ways = f"{IMPORT}|{EXPORT}|{SOLAR}|{INWARD}|{OUTWARD}|{TOTAL}"
    claim("direction", lambda name, texts: is_named("direction", name) and _all(texts, ways))
    claim("part", _holds_parts, several=True)
    for column in roles["direction"] if "direction" in chosen else ():
        texts = _distinct(table, column)
        if len(texts) > 1 and not any(_is_outward(text, True) for text in texts):
            raise InputError(
                f"{table.source}: none of {quote_some(texts, 6)} in {column!r} is known to mean an "
                f"export. Call those rows 'export', or if they are negative say "
                f"{advice('part', column)}."
            )
    return Labels(table.source, roles)


def split_class(label: str) -> tuple[str, str]:
    """Return the fuel and the other words of a class or a rate such as ``Elec- Residential``."""
    found = words(label)
    for at in (0, -1) if len(found) == 2 else ():
        rest, fuel = found[1 + at], len(found[at]) > 2 and fuels.fuel_named(found[at])
        if fuel and re.search(f"{RESIDENTIAL}|{BUSINESS}", rest):
            return fuel, rest
    return "", " ".join(found)


@cache
def _origin(source: str) -> tuple[str, str, str]:
    """Return the class, the fuel and the period that a sheet's name holds, or else its file's."""
    name = sheet[1] if (sheet := re.search(r"\[(.*)\]$", source)) else PurePosixPath(source).stem
    found = [word for word in words(name) if len(word) > 2]
    named = {fuel for word in found if (fuel := fuels.fuel_named(word))}
    classes = [word for word in found if re.search(f"{RESIDENTIAL}|{BUSINESS}", word)]
    period = re.search(PERIOD, spelled_out(name))
    return (
        "non" * ("non" in found) + classes[0] if classes else "",
        named.pop() if len(named) == 1 else "",
        period[0] if period else "",
    )


def _is_outward(label: str, is_direction: bool) -> bool:
    # 2.8 starts the OBIS code of a register for exports.
    if re.search(f"{EXPORT}|{SOLAR}", spelled_out(label)) or re.search(r"\b2\.8\.\d", label):
        return True
    return is_direction and re.fullmatch(OUTWARD, key(label)) is not None


def _distinct(table: Table, column: str) -> list[str]:
    cells = table.frame[column]
    if cells.dtype == object:
        cells = table.text(column)
    texts = cells.drop_duplicates().head(MOST_LABELS + 1).dropna().astype(str).str.strip()
    return [text for text in texts if len(text) == 1 or not is_missing(text)]


def _all(texts: list[str], pattern: str, shortest: int = 1) -> bool:
    keys = [spelled_out(text) for text in texts if key(text)]
    return bool(keys) and all(len(k) >= shortest and re.fullmatch(pattern, k) for k in keys)


def _numeric(texts: list[str]) -> bool:
    return all(map(looks_like_number, texts))


def _prices(texts: list[str]) -> bool:
    return _numeric(texts) and any(re.search(r"[.,]\d*[1-9]", text) for text in texts)


def _holds_fuels(name: str, texts: list[str]) -> bool:
    if re.fullmatch(APPLIANCE, name) or len(texts) > MOST_LABELS:
        return False
    keys = set(map(key, texts))
    known = {k for k in keys if fuels.fuel_named(k) or re.fullmatch(fuels.OTHER_SERVICES, k)}
    if re.fullmatch(r"(fuel|commodity)(type|code|name)?", name):
        return bool(known)
    spelled = any(len(k) > 2 and fuels.fuel_named(k) for k in known) and 2 * len(known) >= len(keys)
    return spelled or (keys == known >= {"e", "g"} and bool(re.fullmatch(CODED, name)))


def _holds_classes(name: str, texts: list[str], only: bool = False) -> bool:
    """Say whether most labels are classes, or with ``only``, all of them."""
    keys = {" ".join(words(text)) for text in texts}
    known = {k for k in keys if re.search(f"{RESIDENTIAL}|{BUSINESS}", k)}
    enough = known == keys if only else "residential" in keys or 2 * len(known) > len(keys)
    if len(texts) > MOST_LABELS or not (known and enough):
        return False
    if _numeric(texts):
        return re.search("revenue|ferc|class", name) is not None
    if any(len(k) > 1 for k in known):
        return not re.search("name|address|street|city|note|comment", name) or "class" in name
    # A read or a status has such letters too.
    coded = re.fullmatch(r"(customer|cust|account|acct|premise|service|revenue).*", name)
    return "class" in name or (bool(coded and re.fullmatch(CODED, name)) and "r" in keys)


def _holds_parts(name: str, texts: list[str]) -> bool:
    if not texts or len(texts) > MOST_LABELS or any(map(looks_like_date, texts)):
        return False
    if re.fullmatch(NAMES["part"], name):
        # A bare "period" of numbers counts months.
        return name != "period" or not _numeric(texts)
    if any(re.search(f"(pv|solar)({PRODUCTION})", key(text)) for text in texts):
        return True
    parts = f"{PERIOD}|{TIER}|{IMPORT}|{EXPORT}"
    keys = {spelled_out(text) for text in texts if not re.fullmatch(TOTAL, key(text))}
    known = {
        k
        for k in keys
        if re.fullmatch(rf"(summer|winter|kwh|energy)?({parts})(kwh|usage|energy)?", k)
    }
    # One such label beside others, as "received" among statuses, shows nothing.
    return keys == {"day", "night"} or (len(known) > 1 and 2 * len(known) > len(keys))


def _label(role: str, column: str, text: str) -> str:
    """Spell out a yes or a no by its column's name."""
    is_yes = re.fullmatch(YES, key(text)) is not None
    if role == "heating" and "allelectric" in key(column):
        return "electric" if is_yes else "basic"
    if role == "programme" and re.fullmatch(rf"{NO}|non.*|na|standard|regular", key(text)):
        return ""
    if role == "programme" and is_yes and not re.fullmatch(NAMES[role], key(column)):
        return re.sub(r"(?i)^(is|on|has)[\W_]|[\W_]*(flag|ind)$", "", column)
    return "" if len(text) > 1 and is_missing(text) else text


def _tier(column: str, label: str) -> int:
    named = re.search(TIER, label) or re.search(
        TIER, re.sub("no|num(ber)?", "", key(column)) + label
    )
    return int(named[1]) if named else 0
