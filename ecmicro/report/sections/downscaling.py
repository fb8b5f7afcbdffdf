"""Downscaling: its skill, the climate that it projects, and the regressors compared."""

from ecmicro.core.errors import count_of
from ecmicro.downscaling.analysis import Downscaling
from ecmicro.downscaling.comparison import RegressorComparison
from ecmicro.learn.regressors import title_of
from ecmicro.plots import downscaling as plots
from ecmicro.report.content import Block, Listing, Picture, Section, listing

MOST_ROWS = 20
LEVELS = {"all": "", "koppen": "Köppen class ", "zone": "Zone ", "station_id": ""}


def downscaling_section(
    result: Downscaling, comparison: RegressorComparison | None = None
) -> Section:
    """Show the error on unseen years, then each run's change, then any comparison."""
    unit, conclusions = f" {result.stations.unit}".rstrip(), []
    blocks: list[Block] = [
        f"Each station's {result.stations.column} is learnt from "
        f"{', '.join(result.model.grids)} on the large scale. All scaling and selection are "
        "repeated for every set of held-out years."
        if result.model
        else "Each climate model's own values were adjusted to the stations, against the same "
        "model's run over the observed years."
    ]
    if len(result.scores):
        means = result.scores.drop(columns="station_id").mean()
        conclusions.append(
            f"At {count_of(len(result.scores), 'station')}, in years that it did not see, "
            f"downscaling errs by {means.rmse:.3g}{unit}; the month's usual value errs by "
            f"{means.rmse_climatology:.3g}{unit}."
        )
        blocks.append(Picture(plots.plot_held_out(result), "Errors on years that were held out."))
    if result.runs:
        blocks.append(Picture(plots.plot_runs(result), "The mean of the stations in each year."))
    if len(result.changes):
        runs = result.changes.groupby(["scenario", "model", "period"], as_index=False).agg(
            change=("change", "mean"),
            least=("change", "min"),
            most=("change", "max"),
            raw=("raw_change", "mean"),
        )
        far = runs.loc[runs.change.abs().idxmax()]
        conclusions.append(
            f"By {far.period}, {far.model} under {far.scenario} changes the stations' "
            f"{result.stations.column} by {far.change:+.2g}{unit} on average"
            f"{f', the largest of the {len(runs)} changes projected' * (len(runs) > 1)}."
        )
        columns = {
            "scenario": ("Scenario", "{}"),
            "model": ("Model", "{}"),
            "period": ("Period", "{}"),
        }
        names = {"change": "Mean change", "least": "Least", "most": "Most", "raw": "Raw model"}
        columns |= {name: (heading, "{:+.2f}") for name, heading in names.items()}
        caption = (
            f"The change since the observed years at the stations{f', in{unit}' * bool(unit)}."
        )
        blocks.append(listing(runs.head(MOST_ROWS), columns, caption))
    if len(result.added_value):
        gaps = result.added_value[["raw_distance", "downscaled_distance"]].mean()
        blocks.append(
            "Over the observed years, the raw models' percentiles lie "
            f"{gaps.iloc[0]:.2g}{unit} from the stations' on average, and the downscaled ones "
            f"{gaps.iloc[1]:.2g}{unit}. These are the years that were fitted."
        )
    if len(result.checks):
        blocks.append(_checks(result))
    if comparison:
        blocks += [
            Picture(plots.plot_regressors(comparison), "Regressors on the same six predictors."),
            _winners(comparison),
        ]
    return Section("Downscaling", conclusions, blocks)


def _checks(result: Downscaling) -> Listing:
    columns = {
        "model": ("Model", "{}"),
        "predictor": ("Predictor", "{}"),
        "statistic": ("Largest gap", "{:.3f}"),
        "p_value": ("p", "{:.2f}"),
        "verdict": ("Verdict", "{}"),
    }
    caption = (
        "Kolmogorov-Smirnov tests of simulated against observed predictors, both standardised."
    )
    return listing(result.checks.sort_values("p_value").head(MOST_ROWS), columns, caption)


def _winners(comparison: RegressorComparison) -> Listing:
    rows = comparison.winners.iloc[::-1].sort_values(
        "level", key=lambda s: s.map(list(LEVELS).index)
    )
    rows = rows.assign(name=rows.level.map(LEVELS) + rows.name.replace("all", "All stations"))
    columns = {
        "name": ("Where", "{}"),
        "regressor": ("Winner", title_of),
        "rmse": ("RMSE", "{:.3g}"),
        "nse": ("Nash-Sutcliffe", "{:.2f}"),
    }
    caption = "The winners. Being chosen on these same times flatters their scores."
    return listing(rows.head(MOST_ROWS), columns, caption)
