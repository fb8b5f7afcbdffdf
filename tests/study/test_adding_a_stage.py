"""A new stage needs its own declarations, a report section and one line in ``STAGES``."""

import json
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.core.options import Option, Options
from ecmicro.core.result import Result
from ecmicro.core.stage import Need, Stage
from ecmicro.report.content import Section
from ecmicro.study.stages import STAGES, shown

# In its own package.
LARGEST = Options(
    "largest",
    Option("column", str, "The column to rank by."),
    Option("count", int, "How many areas.", default=3, at_least=1),
)


@dataclass(frozen=True, repr=False, eq=False)
class Largest(Result):
    table: pd.DataFrame
    findings: tuple

    def tables(self):
        return {"largest.csv": self.table}

    def _summary(self):
        return [self.table]


def largest_areas(areas, column, count=3):
    if count > len(areas):
        raise ec.InputError("There are fewer areas than that. Lower --count.")
    ranked = ec.Finding("ranked", count, "Areas were ranked.", "Set how many with --count.")
    return Largest(areas[column].nlargest(count).reset_index(), (ranked,))


def run(work):
    work.publish("largest", largest_areas(work.results["zoned_areas"], **work.given(LARGEST)))


RANK = Stage(
    "largest",
    "Ranking",
    run,
    [LARGEST],
    [Need("a column", LARGEST["column"])],
    files=["largest.csv"],
)


# In report/sections.
def largest_section(largest):
    return Section("The largest", [f"{len(largest.table)} areas lead."])


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Register the stage, and return what runs a study with these lines under its table."""
    sections = SimpleNamespace(largest_section=largest_section)
    monkeypatch.setitem(sys.modules, "ecmicro.report.sections.largest", sections)
    city = ec.simulate_city(30, months=24)
    city.usage.to_csv(tmp_path / "use.csv", index=False)
    city.areas.to_file(tmp_path / "areas.gpkg")
    skip = [stage.name for stage in STAGES if not stage.required]

    def study(lines, seed=0):
        (tmp_path / "s.toml").write_text(
            f'skip = {skip}\nusage.files = "use.csv"\nareas.file = "areas.gpkg"\n'
            f'seed = {seed}\nzones.method = "ward"\n[largest]\n{lines}'
        )
        return ec.run_study(tmp_path / "s.toml", tmp_path / "out", reuse=True)

    STAGES.append(shown(RANK, "largest:largest_section", "largest"))
    yield study
    STAGES.pop()


def test_one_registration_gives_keys_files_findings_a_section_and_reuse(study):
    done = study('column = "income"')
    manifest = json.loads((done.folder / "manifest.json").read_text())
    assert manifest["settings"]["largest"] == {"column": "income", "count": 3}
    assert "largest.csv" in manifest["outputs"]
    assert pd.read_csv(done.folder / "largest.csv").income[0] == done["areas"].income.max()
    assert "3 areas lead." in done.conclusions
    assert (
        "Set how many with `count` under [largest]." in (done.folder / "findings.csv").read_text()
    )

    again = study('column = "income"')
    assert "largest" in again.reused and again.findings == done.findings
    assert again.conclusions == done.conclusions
    changed = study('column = "income"\ncount = 5')
    assert "zones" in changed.reused and "5 areas lead." in changed.conclusions

    skipped = study("count = 5")
    assert skipped.skipped["Ranking"] == "Name a column with `column` under [largest]."
    assert "`count` under [largest]" in repr(skipped).splitlines()[0]
    assert not (done.folder / "largest.csv").exists()

    with pytest.raises(ec.InputError, match=r"Lower `count` under \[largest\]"):
        study('column = "income"\ncount = 99')
    with pytest.raises(ec.InputError, match="must be at least 1"):
        study('column = "income"\ncount = 0')


def test_another_seed_redoes_the_stages(study):
    study('column = "income"')
    assert not {"zones", "largest"} & {*study('column = "income"', seed=1).reused}
