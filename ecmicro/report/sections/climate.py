"""Whether the zones are climatic."""

from ecmicro.report.content import Block, Picture, Section, listing
from ecmicro.zones.evidence import COMPARED, ClimateEvidence


def evidence_section(evidence: ClimateEvidence) -> Section:
    """Show whether the zones follow independent measures of climate."""
    rows = evidence.table.reindex(columns=evidence.table.columns.union(COMPARED))
    partial = rows.shared_sites < rows.sites
    rows["explained_shared"] = rows.explained_shared.where(partial)
    columns = {
        "variable": ("Variable", "{}"),
        "sites": ("Sites", "{:,}"),
        "explained": ("Explained", "{:.0%}"),
        "explained_without": ("Without a site or two", "{:.0%}"),
        "after_income": ("After income", "{:.0%}"),
        "arbitrary": ("By chance", "{:.0%}"),
        "p_value": ("p", "{:.3f}"),
        "verdict": ("Verdict", "{}"),
        "existing": ("Existing zones", "{:.0%}"),
        "existing_without": ("Those without a site or two", "{:.0%}"),
        "explained_shared": ("Ours at their sites", "{:.0%}"),
    }
    blocks: list[Block] = [
        "Zones drawn from bills could reflect wealth or housing as well as climate. They are "
        "therefore tested on other data, and again after the part that income explains is taken "
        "out. Any compact zones explain part of a smooth field, so the same zones are also tried "
        "on simulated fields, as smooth as the real one but unrelated to them. p is the chance "
        "that such a field differs as clearly between the zones, above all between nearby sites, "
        "allowing for the number of variables. Few sites, or one even slope across the map, "
        "seldom settle the question.",
        listing(rows, columns, "The share of each variable's variance that lies between zones."),
        Picture(evidence.plot(), "Each site's value by zone. The bar is the zone's mean."),
    ]
    return Section("Are the zones climatic?", [evidence.conclusion], blocks)
