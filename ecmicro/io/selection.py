"""Choosing the rows to study: one fuel and the wanted classes, in one unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.io import fuels
from ecmicro.io.columns import advice, key
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.labels import RESIDENTIAL, Kind, split_class

MOST_NAMED = 10


class Selection(NamedTuple):
    """The kinds of row in all files.

    Attributes
    ----------
    kinds
        The fields of `Kind`; whether each is ``of_fuel`` and, if also of a class to study,
        ``wanted``; and the ``factor`` to ``unit``, which is 0 for other fuels.
    """

    kinds: pd.DataFrame
    unit: str
    findings: list[Finding]


def select(
    found: Sequence[Kind], rows: np.ndarray, options: UsageOptions, source: str, *, totals: bool
) -> Selection:
    """Choose among kinds with these numbers of ``rows``, of bills or of area ``totals``."""
    kinds = pd.DataFrame(found, columns=list(Kind._fields)).assign(rows=rows)
    kinds, seen = _labelled_by_origin(kinds), kinds.rows > 0
    classed = kinds.customer_class.notna()
    labels = sorted(set(kinds.customer_class[classed & seen]))
    wanted = _wanted_classes(source, labels, options.customer_class, totals) if labels else []
    of_class = ~classed | kinds.customer_class.isin(wanted)
    fuel = _fuels(kinds)
    chosen = _wanted_fuel(source, fuel[of_class & seen], options.fuel)
    of_fuel = fuel.eq(chosen) | (
        fuel.eq("") & (chosen == fuels.ELECTRICITY or fuel[seen].eq("").all())
    )
    units = _units(source, kinds.unit[of_fuel & seen], chosen, options.unit)
    unit = fuels.reported_unit(chosen, set(units))
    if options.heat_content is not None and not any(fuels.UNITS[u].is_volume for u in units):
        raise InputError(f"{source}: no use is a volume of gas, so --heat-content does not apply.")
    factor = units.map(lambda name: fuels.conversion(name, unit, options.heat_content, source))
    kinds = kinds.assign(
        of_fuel=of_fuel,
        wanted=of_fuel & of_class,
        factor=(factor * kinds.scale).reindex(kinds.index).fillna(0.0),
    )

    def left_out(
        code: str, names: pd.Series, message: str, action: str, asked: object
    ) -> list[Finding]:
        counts = kinds.rows[names.index].groupby(names.replace("", "(blank)")).sum()
        examples = (", ".join(counts[counts > 0].nlargest(MOST_NAMED).index),) * bool(counts.any())
        severity = severity_of(0 if asked else counts.sum() / kinds.rows.sum())
        return [Finding(code, int(counts.sum()), message, action, examples, severity)] * bool(
            examples
        )

    findings = left_out(
        "other_fuels",
        fuel[~of_fuel],
        "Rows hold another fuel or quantity.",
        f"Only {chosen} was read.",
        options.fuel,
    )
    findings += left_out(
        "other_classes",
        kinds.customer_class[of_fuel & ~of_class],
        "Rows are of another customer class, or of none.",
        f"Only {quote_some(wanted, 6)} was read.",
        options.customer_class,
    )
    if totals and options.without_solar:
        if not (solar := kinds.wanted & kinds.solar & seen).any():
            raise InputError(
                f"{source}: no row of these area totals is marked as solar, so --without-solar "
                f"cannot apply. Name a column that marks them with {advice('solar', 'NAME')}."
            )
        kinds["wanted"] &= ~solar
        names = pd.Series("solar", kinds.index[solar])
        findings += left_out(
            "solar", names, "Rows are of solar homes.", "They were left out.", False
        )
    exports = kinds.part[kinds.wanted & seen & kinds.exported.ne("")].unique()
    findings += finding_if_any(
        "exports_subtracted",
        exports,
        "Rows or columns hold energy sent to the grid.",
        "It was subtracted from use.",
        severity_of(kinds.rows[kinds.exported.ne("")].sum() / kinds.rows.sum()),
    )
    return Selection(kinds, unit, findings)


def _labelled_by_origin(kinds: pd.DataFrame) -> pd.DataFrame:
    """Let the names of files or sheets label their rows, where those names differ in a label."""
    names = pd.DataFrame(kinds.origin.tolist(), columns=["label", "fuel", "part"])
    differ = names.replace("", None)[kinds.rows > 0].nunique() > 1
    if differ["label"]:
        kinds["customer_class"] = kinds.customer_class.fillna(names.label.replace("", None))
    if differ["part"]:
        kinds["part"] += names.part
        kinds["may_be_total"] &= names.part.eq("")
    # Beside a unit, "gas" in a name may be the company's.
    unsaid = kinds.fuel.eq("") & (kinds.unit.eq("") | differ["fuel"])
    return kinds.assign(fuel=kinds.fuel.mask(unsaid, names.fuel))


def _fuels(kinds: pd.DataFrame) -> pd.Series:
    """Return each kind's fuel: as labelled, or as its unit implies; blank if nothing shows it."""
    implied = kinds.unit.map(lambda name: fuels.UNITS[name].fuel if name in fuels.UNITS else "")
    fuel = kinds.fuel.where(kinds.fuel.ne(""), implied)
    # Btu beside kWh are most often gas, so they are never added to electricity unasked.
    if implied[kinds.rows > 0].eq(fuels.ELECTRICITY).any():
        fuel = fuel.mask(fuel.eq("") & kinds.unit.isin(fuels.UNITS), kinds.unit.map(key))
    is_other = kinds.unit.map(lambda name: bool(re.fullmatch(fuels.OTHER_QUANTITIES, key(name))))
    return fuel.mask(is_other, kinds.unit)


def _wanted_fuel(source: str, present: pd.Series, stated: str | None) -> str:
    named = sorted(set(present) - {""})
    if asked := fuels.stated_fuel(stated):
        if asked in named or (present.eq("").any() and (not named or asked == fuels.ELECTRICITY)):
            return asked
    elif fuels.ELECTRICITY in named or not named:
        return fuels.ELECTRICITY
    elif fuels.GAS in named and not present.eq("").any():
        return fuels.GAS
    elif present.eq("").any():
        raise InputError(
            f"{source}: some rows are of {quote_some(named)}, and others name no fuel or unit. "
            "Label them, or say --fuel electricity to read those alone."
        )
    raise InputError(
        f"{source}: no row is of {asked or 'electricity or gas'}, only of {quote_some(named, 6)}. "
        "Choose with --fuel NAME."
    )


def _units(source: str, units: pd.Series, fuel: str, stated: str | None) -> pd.Series:
    """Give a unit to the kinds whose files name none that is known."""
    known = units.isin(fuels.UNITS)
    if stated is not None:
        name = fuels.stated_unit(stated)
        if known.all() and name not in set(units):
            raise InputError(
                f"{source}: a column gives the unit as {quote_some(units.unique())}, not {name}. "
                "Leave out --unit."
            )
        return units.where(known, name)
    if strange := sorted(set(units[~known]) - {""}):
        raise InputError(
            f"{source}: {quote_some(strange)} is not a known unit. Say which of "
            f"{', '.join(fuels.UNITS)} it is with --unit."
        )
    named = set(units[known])
    if not known.all() and (len(named) > 1 or (not named and fuel != fuels.ELECTRICITY)):
        raise InputError(f"{source}: rows of {fuel} name no unit. State it with --unit.")
    return units.where(known, next(iter(named), "kWh"))


def _wanted_classes(
    source: str, labels: Sequence[str], classes: Sequence[str], totals: bool
) -> list[str]:
    """Return the labels that stand for the classes asked for; the residential ones by default."""
    spaced = {label: split_class(label)[1] for label in labels if key(label)}
    keys = {label: key(text) for label, text in spaced.items()}
    wanted: list[str] = []
    for name in map(key, classes or [""]):
        exact = [label for label in keys if name in (key(label), keys[label])]
        residential = name in ("", "residential")
        pattern = RESIDENTIAL if residential else rf"(?<!non){re.escape(name)}"
        loose = [
            label for label in keys if re.search(pattern, (spaced if residential else keys)[label])
        ]
        matches = exact or (loose if residential or len(name) > 2 else [])
        distinct = {keys[label] for label in matches}
        # Among totals, "Residential" may or may not include "Residential CARE".
        nested = totals and any(
            re.fullmatch(r"(all|total)?res(idential)?(total)?", k) for k in distinct
        )
        if not matches or (len(distinct) > 1 and (nested or not residential)):
            problem = "several classes" if matches else "no class"
            raise InputError(
                f"{source}: {problem} called {name or 'residential'!r} among "
                f"{quote_some(matches or keys, 8)}. Choose with --class NAME; given more than "
                "once, the classes are added up."
            )
        wanted += matches
    return wanted
