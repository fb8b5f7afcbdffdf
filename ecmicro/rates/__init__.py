"""Rate design on the zones: allowances, prices that recover the revenue, and bill impacts."""

# Named here so that a study can list them without importing the rest.
FILES = (
    "allowances.csv", "proposed_tariff.toml", "revenue_proof.csv", "determinants.csv",
    "bill_impacts.csv", "bill_impacts_by_area.csv", "boundary_jumps.csv", "phase_in.csv",
    "climate_allowances.csv", "climate_bill_impacts.csv", "zone_lookup.csv", "rates_ledger.csv",
    "workpapers.xlsx",
)  # fmt: skip
