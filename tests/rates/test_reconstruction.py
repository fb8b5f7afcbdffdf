"""The privacy promise, tried by an attacker who treats every published number as an equation.

The attacker knows each account's area, heating, programme, decile and tier, who was left out, and
the use of all accounts outside a planted group to within 25%. The group is safe if its use and
bill can be over 15% off, with use for the others under which every equation still holds.
"""

import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.optimize import linprog

import ecmicro as ec
from ecmicro.core.privacy import Privacy
from ecmicro.rates.allowances import EDGES, bin_of
from ecmicro.rates.gate import Gate
from ecmicro.rates.impacts import deciles_of

DAYS, MONTH = 31, 365.25 / 12
SEASONS = {"2024-07": "summer", "2024-08": "winter"}
PLANTS = (
    "zone", "area", "heating", "programme", "programme in a zone", "top tier", "top tier in a zone",
    "dominant", "vacant", "schedule",
)  # fmt: skip


def set_up(plant, seed):
    """Return random bills with a ``planted`` group, and a tariff."""
    rng = np.random.default_rng([seed, PLANTS.index(plant)])
    count = rng.integers(300, 400)
    homes = pd.DataFrame(
        {"account_id": range(count), "zip": rng.integers(0, 6, count), "rate": "E1"}
    )
    homes["zone"], homes["heating"] = homes.zip // 3, "basic"
    homes["programme"] = np.where(rng.random(count) < 0.3, "CARE", "")
    size = 500 * rng.lognormal(0, 0.1 if plant == "vacant" else 0.3, count)
    few = 1 if plant in ("dominant", "vacant") else rng.choice([1, 1, 3, 14])
    planted = homes.index.isin(homes.index[homes.zone == 0][:few])
    changes = {
        "zone": {"zip": 9, "zone": 2},
        "area": {"zip": 9},
        "heating": {"heating": "electric"},
        "programme": {"programme": "MEDICAL"},
        "programme in a zone": {"programme": "CARE"},
        "schedule": {"rate": "EV"},
    }
    if plant == "programme in a zone":
        homes.loc[homes.zone == 0, "programme"] = ""
    for column, value in changes.get(plant, {}).items():
        homes.loc[planted, column] = value
    size[planted] *= {"top tier": 8, "top tier in a zone": 8, "dominant": 150, "vacant": 0.2}.get(
        plant, 1
    )
    if plant == "top tier in a zone":
        size[(homes.zone == 1) & (rng.random(count) < 0.4)] *= 8
    bills = pd.concat(
        homes.assign(month=month, kwh=size * rng.lognormal(0, 0.1, count), planted=planted)
        for month in SEASONS
    )
    limits = [1, 7] if rng.random() < 0.5 or "tier" in plant else [1]
    tariff = ec.Tariff(
        allowance_kwh_per_day=9,
        fixed_charge_per_day=0.1,
        tier_limits=limits,
        tier_prices=[0.2, 0.3, 0.45][: len(limits) + 1],
        seasons={"summer": [1, 2, 3, 4, 5, 6, 7], "winter": [8, 9, 10, 11, 12]},
        discounts={"CARE": 0.3, "MEDICAL": 0.4},
    )
    bills = bills.reset_index(drop=True).astype({"zip": str, "zone": str})
    return bills.assign(season=bills.month.map(SEASONS)), tariff


class Equations:
    """Published figures, each a sum over some bills of a function of their use."""

    def __init__(self, bills):
        self.bills, self.rows, self.kinks = bills, [], []

    def add(self, members, function, published, slack=0.0):
        members = np.asarray(members, float)
        slack += 1e-7 * abs(published) + 1e-7
        true = members @ function(self.bills.kwh.to_numpy())
        assert abs(true - published) <= slack, "the attacker's model must fit the figure"
        self.rows.append((members, function, published, slack))

    def add_mean(self, members, function, published, privacy):
        """Add a mean for an account and month. It is no coarser than its digits show."""
        members = np.asarray(members)
        accounts = np.unique(self.bills.account_id.to_numpy()[members], return_inverse=True)[1]
        own = np.abs(np.bincount(accounts, function(self.bills.kwh.to_numpy())[members]))
        months = members.sum() * DAYS / MONTH
        needed = max(privacy.resolution(len(own), own.sum(), own.max()) / months, 0.01)
        steps = [digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5)]
        steps = steps[: np.searchsorted(steps, needed * (1 - 1e-9)) + 1]
        step = max(s for s in steps if abs(published / s - round(published / s)) < 1e-6)
        self.add(members, function, published * months, step / (1 + (needed == 0.01)) * months)

    def worlds(self):
        """Yield uses of all bills under which the equations hold, with the planted group's far off.

        Accounts stay in their tiers, where the equations are linear; but the group may be scaled.
        """
        planted, true = self.bills.planted.to_numpy(), self.bills.kwh.to_numpy()
        for factor, direction in ((1, 0), (0.8, 0), (1.2, 0), (1, 1), (1, -1)):
            kwh = np.where(planted, factor * true, true)
            slopes = np.array([m * (f(kwh + 1e-3) - f(kwh)) / 1e-3 for m, f, _, _ in self.rows])
            gaps = np.array([published - m @ f(kwh) for m, f, published, _ in self.rows])
            slack, kinks = np.array([row[3] for row in self.rows]), np.array(self.kinks) - kwh
            room = kwh * np.where(planted, abs(direction), 0.25)
            low = np.where(kinks <= 0, kinks, -np.inf).max(axis=0).clip(-room)
            high = np.where(kinks > 0, kinks, np.inf).min(axis=0).clip(max=room)
            sides = np.vstack([slopes, -slopes]), np.append(gaps + slack, slack - gaps)
            found = linprog(direction * planted, *sides, bounds=np.column_stack([low, high]))
            assert found.success or factor != 1, "the truth must be a solution"
            if found.success:
                yield kwh + found.x


def use(kwh):
    return kwh


def billing(tariff, bills):
    """Return functions of the use, for each tier, the charges and the bill; and the limits."""
    table = tariff.allowance_kwh_per_day
    homes = zip(bills.zone, bills.season, bills.heating, strict=True)
    daily = [table if table == 9 else table[z][s][h] for z, s, h in homes]
    limits = [limit * DAYS * np.array(daily) for limit in (0, *tariff.tier_limits)]
    tiers = [
        lambda kwh, low=low, high=high: (np.minimum(kwh, high) - low).clip(0)
        for low, high in zip(limits, [*limits[1:], np.inf], strict=True)
    ]
    paid = 1 - bills.programme.map(tariff.discounts).fillna(0).to_numpy()

    def charges(kwh):
        return 0.1 * DAYS + sum(
            p * tier(kwh) for p, tier in zip(tariff.tier_prices, tiers, strict=True)
        )

    return tiers, charges, lambda kwh: paid * charges(kwh), limits


def equations_of(bills, design, panel, priced, privacy):
    known, everyone = Equations(bills), np.ones(len(bills), bool)
    lines = {"read": everyone, "billed": priced, "other rate schedules": bills.rate != "E1"}
    lines["withheld for privacy"] = ~priced & (bills.rate == "E1")
    ledgers = [design.ledger]
    if panel is not None:
        shown = ~everyone
        for cell in panel.to_frame().dropna(subset="usage").itertuples():
            members = ((bills.zip == cell.area_id) & (bills.month == cell.month)).to_numpy()
            known.add(members, use, cell.usage)
            shown = shown | members
        lines |= {"in the panel": shown, "masked for privacy": ~shown}
        ledgers.append(panel.ledger)
    for ledger in ledgers:
        rest = everyone * 1.0 - sum(
            np.asarray(lines[n], float) for n in ledger.line[1:] if n in lines
        )
        for line, usage in ledger.dropna().itertuples(index=False):
            known.add(lines.get(line, rest), use, usage)
    for row in design.allowances.dropna().itertuples():
        members = priced & (bills[["zone", "season", "heating"]] == list(row[1:4])).all(axis=1)
        days = DAYS * members.sum()
        known.add(members, use, row.average_kwh_per_day * days, 0.005 * days)
    paying = {}
    for name, tariff in (("present", design.present), ("proposed", design.proposed)):
        tiers, charges, paying[name], limits = billing(tariff, bills)
        known.kinks += limits
        for line in design.proof[design.proof.tariff == name].itertuples():
            kind, _, label = line.line.partition(", ")
            if kind == "Discount":
                known.add(priced & (bills.programme == label), charges, line.quantity)
            elif kind != "Fixed charge":
                known.add(priced & (bills.season == label), tiers[int(kind[-1]) - 1], line.quantity)
        table = design.determinants[design.determinants.tariff == name]
        zone = bills.zone.where(bills.zone.isin(table.zone), "small zones, pooled")
        for row in table.itertuples():
            members = priced & (zone == row.zone) & (bills.season == row.season)
            known.add(members, tiers[row.tier - 1], row.usage)
    bins = bin_of(
        bills.kwh.where(priced).groupby(bills.account_id).transform("mean").fillna(0) / DAYS
    )
    heads = np.bincount(bins[priced][~bills.account_id[priced].duplicated()], minlength=len(EDGES))
    decile = pd.Series(deciles_of(heads)[bins] + 1).astype(str)
    labels = {"all": pd.Series("all", bills.index), "zone": bills.zone, "season": bills.season}
    labels |= {
        "decile": decile,
        "area": bills.zip,
        "worst hit": "zone " + bills.zone + ", decile " + decile,
    }
    rows = pd.concat(
        [design.impacts, design.by_area.assign(by="area", group=design.by_area.area_id)]
    )
    for row in rows.itertuples():
        listed = labels[row.by].isin(rows.group[rows.by == row.by])
        members = priced & (labels[row.by].where(listed, "small groups, pooled") == row.group)
        known.add_mean(members, use, row.usage, privacy)
        known.add_mean(members, paying["present"], row.present_bill, privacy)
        known.add_mean(
            members,
            lambda kwh: paying["proposed"](kwh) - paying["present"](kwh),
            row.change,
            privacy,
        )
    return known, paying["present"]


def is_pinned(plant, seed, with_panel, privacy, monkeypatch):
    bills, tariff = set_up(plant, seed)
    seen, accounting = [], Gate.accounting

    def spy(gate, billed):
        seen.extend(load().bills["usage"] for load in gate.customers.parts)
        return accounting(gate, billed)

    monkeypatch.setattr(Gate, "accounting", spy)
    given, zones = (
        bills.drop(columns=["zone", "season", "planted"]),
        bills.groupby("zip").zone.first(),
    )
    panel = ec.read_usage(given, **vars(privacy)) if with_panel else None
    design = ec.design_rates(
        given, zones, tariff, 0.6, schedule="E1", published=panel, cap=1, **vars(privacy)
    )
    priced = np.isin(bills.kwh, np.concatenate(seen))
    known, bill = equations_of(bills, design, panel, priced, privacy)
    kwh, planted = bills.kwh.to_numpy(), bills.planted.to_numpy()
    return not any(
        all(abs(f(world)[planted].sum() / f(kwh)[planted].sum() - 1) > 0.15 for f in (use, bill))
        for world in known.worlds()
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
@pytest.mark.parametrize("with_panel", [False, True])
@pytest.mark.parametrize("plant", PLANTS)
def test_a_small_or_dominant_group_cannot_be_pinned(plant, with_panel, seed, monkeypatch):
    assert not is_pinned(plant, seed, with_panel, Privacy(), monkeypatch)


@pytest.mark.parametrize("plant", PLANTS)
def test_without_the_rule_the_attacker_succeeds(plant, monkeypatch):
    assert is_pinned(plant, 0, True, Privacy(1, 1), monkeypatch)


def run_study(folder, bills, privacy=""):
    folder.mkdir()
    squares = [shapely.box(n / 100, 0, (n + 1) / 100, 0.01) for n in range(7)]
    gpd.GeoDataFrame(
        {"zip": [f"9410{n}" for n in range(7)], "side": [*"wwweeee"]}, geometry=squares, crs=4326
    ).to_file(folder / "areas.gpkg")
    bills.to_csv(folder / "bills.csv", index=False)
    (folder / "tariff.toml").write_text(
        "allowance_kwh_per_day = 9\ntier_limits = [1]\ntier_prices = [0.2, 0.3]"
    )
    (folder / "study.toml").write_text(
        'skip = ["reliability", "regression", "gp", "fields", "kriging", "models"]\n'
        'usage.files = ["bills.csv"]\nareas.file = "areas.gpkg"\nzones.existing = "side"\n'
        f'rates.tariff = "tariff.toml"\n{privacy}'
    )
    return ec.run_study(folder / "study.toml", folder / "out")


def town(lone):
    """Six areas of 30 accounts, and one of a single account that uses this much."""
    rng, months = np.random.default_rng(0), pd.period_range("2023-01", periods=12, freq="M")
    rows = [
        (n, f"9410{n // 30}", str(month), lone if n == 180 else rng.integers(300, 700))
        for n in range(181)
        for month in months
    ]
    return pd.DataFrame(rows, columns=["account_id", "zip", "month", "kwh"])


def test_no_file_of_a_study_depends_on_a_lone_account_or_names_its_area_in_a_finding(tmp_path):
    def published(lone):
        out = run_study(tmp_path / str(lone), town(lone)).folder
        assert "94106" not in (out / "findings.csv").read_text()
        # These hold the inputs' digests, a time or random names; what they show is in the others.
        files = {path.name: path.read_bytes() for path in out.iterdir()}
        with zipfile.ZipFile(out / "stages.zip") as kept:
            files |= {name: kept.read(name) for name in kept.namelist() if name.endswith(".npy")}
        return {
            n: v
            for n, v in files.items()
            if n not in ("manifest.json", "stages.zip", "map.html", "zones.gpkg")
        }

    first, second = published(400), published(800)
    assert {"panel.csv", "ledger.csv", "rates_ledger.csv", "workpapers.xlsx", "report.html"} <= set(
        first
    )
    assert [name for name in first if first[name] != second[name]] == []


def test_a_study_applies_its_own_rule_to_the_panel_and_to_the_rates(tmp_path):
    results = run_study(
        tmp_path / "open", town(400), "privacy = { min_accounts = 1, max_share = 1 }"
    )
    assert results["panel"].usage.loc["94106"].eq(400).all()
    assert "94106" in set(results["rates"].by_area.area_id)


def test_exports_of_a_few_do_not_follow_from_the_panel_less_the_billed_use():
    bills = town(0)[:-12]
    bills.loc[(bills.account_id == 7) & (bills.month == "2023-05"), "kwh"] = -123
    zones = pd.Series({f"9410{n}": n // 3 for n in range(6)})
    tariff = ec.Tariff(allowance_kwh_per_day=9, tier_limits=[1], tier_prices=[0.2, 0.3])
    panel = ec.read_usage(bills)
    design = ec.design_rates(bills, zones, tariff, 0.55, published=panel)
    billed = design.determinants.query("tariff == 'present'").groupby("zone").usage.sum()
    gaps = panel.usage.sum(axis=1).groupby(zones).sum().to_numpy() - billed.to_numpy()
    assert gaps[0] > 14 * 12 * 300 and gaps[1] == pytest.approx(0, abs=1e-6)
    assert design.ledger.usage[0] == pytest.approx(design.ledger.usage[1:].sum())


def test_masked_cells_are_billed_where_together_they_pass():
    bills = town(0)[:-12].assign(zip=lambda rows: (rows.account_id // 10).clip(upper=9).astype(str))
    zones = pd.Series(1, bills.zip.unique())
    tariff = ec.Tariff(allowance_kwh_per_day=9, tier_limits=[1], tier_prices=[0.2, 0.3])
    panel = ec.read_usage(bills)
    design = ec.design_rates(bills, zones, tariff, 0.55, published=panel)
    assert panel.usable.sum(axis=None) == 12
    assert dict(design.ledger.to_numpy()) == pytest.approx(
        dict.fromkeys(["read", "billed"], bills.kwh.sum())
    )


TARIFF = ec.Tariff(allowance_kwh_per_day=9, tier_limits=[1], tier_prices=[0.2, 0.3])


def withheld(design):
    return sum(f.count for f in design.findings if f.code == "rates_withheld_for_privacy")


@pytest.mark.parametrize(("area", "zone"), [("far", 2), ("", 1)])
def test_a_lone_account_does_not_follow_from_the_masked_line_less_the_masked_that_are_billed(
    area, zone
):
    bills = town(555).assign(zip=lambda rows: (rows.account_id // 10).clip(upper=9).astype(str))
    bills.loc[bills.account_id == 180, "zip"] = area
    zones = pd.Series({**dict.fromkeys(map(str, range(10)), 1), "far": zone})
    panel = ec.read_usage(bills)
    design = ec.design_rates(bills, zones, TARIFF, 0.55, published=panel)
    read, billed = design.ledger.usage[:2]
    assert read - billed > 10 * 555 * 12


def test_the_withheld_are_no_line_of_their_own():
    bills = town(555)
    bills.loc[bills.account_id < 14, "zip"] = "hamlet"
    zones = pd.Series({**dict.fromkeys(bills.zip, 1), "hamlet": 2, "94106": 3})
    design = ec.design_rates(bills, zones, TARIFF, 0.55)
    assert withheld(design) == 15 and design.ledger.usage.notna().tolist() == [False, True, False]


def test_one_account_alone_in_a_tier_of_an_interim_year_is_withheld():
    bills, zones = town(2_000), pd.Series(1, [f"9410{n}" for n in range(7)])
    roomy = ec.Tariff(allowance_kwh_per_day=80, tier_limits=[1], tier_prices=[0.2, 0.3])
    at_once, stepped = (ec.design_rates(bills, zones, roomy, 0.55, cap=cap) for cap in (1, 0.004))
    assert stepped.phase_in.year.max() > 2
    assert (withheld(at_once), withheld(stepped)) == (0, 1)


def test_a_zone_with_few_accounts_in_a_tier_is_pooled_in_the_determinants():
    bills = town(0)[:-12]
    bills.loc[bills.account_id.between(59, 179), "kwh"] += 400
    zones = pd.Series({f"9410{n}": n // 2 for n in range(6)})
    high = ec.Tariff(allowance_kwh_per_day=26, tier_limits=[1], tier_prices=[0.2, 0.3])
    table = ec.design_rates(bills, zones, high, 0.55, cap=1).determinants
    assert set(table.zone[table.tariff == "present"]) == {"small zones, pooled", "2"}


def test_the_masked_days_of_a_bill_are_left_out_pro_rata():
    bills = town(0)[:-12]
    start = pd.to_datetime(bills.month) + pd.to_timedelta(14 * (bills.account_id < 3), "D")
    bills = bills.drop(columns="month").assign(start=start, end=start + pd.DateOffset(months=1))
    panel = ec.read_usage(bills)
    design = ec.design_rates(bills, pd.Series(1, panel.area_ids), TARIFF, 0.55, published=panel)
    assert withheld(design) == 3
    assert design.ledger.usage[1] == pytest.approx(panel.usage.sum(axis=None))
