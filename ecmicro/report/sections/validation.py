"""The zones against outside knowledge: an existing zoning, and measured climate."""

from ecmicro.errors import count_of
from ecmicro.plots.layers import zone_name
from ecmicro.report.content import Block, Picture, Section, listing
from ecmicro.zones.comparing import ZoneComparison
from ecmicro.zones.evidence import ClimateEvidence

MOST_CROSSTAB_COLUMNS = 10


def comparison_section(comparison: ZoneComparison) -> Section:
    """Set the zones beside an existing zoning."""
    ours, theirs = comparison.table.to_dict("records")
    name = "" if comparison.other.name == "existing" else f"{comparison.other.name}: "
    conclusion = (
        f"The existing zoning ({name}{count_of(theirs['zones'], 'zone')} in "
        f"{count_of(theirs['pieces'], 'piece')}) explains {theirs['fit']:.0%} where these zones "
        f"explain {ours['fit']:.0%}. Adopting them would move {comparison.moved_share:.0%} of "
        f"{comparison.counted}."
    )
    judged = (
        "Both are judged on the later years, with our zones drawn on the earlier years alone."
        if comparison.held_out
        else "There are too few years to hold any out, so the comparison flatters our zones."
    )
    blocks: list[Block] = [
        f"{conclusion} That is {comparison.moved:,.0f} {comparison.counted}, after each existing "
        f"zone is paired with the new zone that it overlaps most. {judged}",
        Picture(comparison.plot(), "The two zonings. Each map has its own colours."),
    ]
    crosstab = comparison.crosstab
    crosstab = crosstab.rename(index=zone_name, columns=str).rename_axis(
        index="New zone", columns="Existing zone"
    )
    if len(crosstab.columns) > len(crosstab):
        crosstab = crosstab.T
    if len(crosstab.columns) <= MOST_CROSSTAB_COLUMNS:
        headings = [f"column {position}" for position in range(len(crosstab.columns))]
        cells = (
            crosstab.set_axis(headings, axis=1)
            .replace(0, float("nan"))
            .assign(label=crosstab.index)
        )
        columns: dict[str, tuple[str, str]] = {"label": (str(crosstab.index.name), "{}")}
        columns |= {
            key: (label, "{:,.0f}") for key, label in zip(headings, crosstab.columns, strict=True)
        }
        caption = (
            f"{comparison.counted.capitalize()} by {str(crosstab.index.name).lower()} (rows) and "
            f"{str(crosstab.columns.name).lower()} (columns)."
        )
        blocks.append(listing(cells, columns, caption))
    return Section("Against the existing zones", [conclusion], blocks)


def evidence_section(evidence: ClimateEvidence) -> Section:
    """Show whether the zones follow independent measures of climate."""
    columns = {
        "variable": ("Variable", "{}"),
        "sites": ("Sites", "{:,}"),
        "explained": ("Explained", "{:.0%}"),
        "after_income": ("After income", "{:.0%}"),
        "arbitrary": ("By arbitrary zones", "{:.0%}"),
        "verdict": ("Verdict", "{}"),
    }
    blocks: list[Block] = [
        "Zones drawn from bills could reflect wealth or housing as well as climate. They are "
        "therefore tested on other data, again after the part that income explains is taken out, "
        "and against arbitrary compact zones, since any of those explain part of a smooth field.",
        listing(
            evidence.table,
            columns,
            "The share of each variable's variance that lies between zones.",
        ),
        Picture(evidence.plot(), "Each site's value by zone. The bar is the zone's mean."),
    ]
    return Section("Are the zones climatic?", [evidence.conclusion], blocks)
