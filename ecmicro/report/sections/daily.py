"""Daily demand: the default model, and the paper's models beside it."""

import pandas as pd

from ecmicro.demand.daily.analysis import DailyDemand
from ecmicro.demand.daily.validation import DEFAULT, TESTS
from ecmicro.plots import daily as plots
from ecmicro.plots.months import name_of
from ecmicro.report.content import Block, Listing, Picture, Section, listing


def daily_sections(result: DailyDemand) -> list[Section]:
    """Return a section on the default model and, if they were tried, one on the paper's."""
    hidden = all("later" in holdouts for holdouts in result.holdouts.values())
    blocks: list[Block] = [
        "The model takes in the weather of the day and of the days before, the calendar, the days "
        "around holidays, any activity indices, and a slowly moving level. It never uses past "
        "demand, so it can simulate other climates.",
        Picture(
            result.plot(),
            "The last year, predicted by a model fitted to the days before it."
            if hidden
            else "The last days, which the model was fitted to.",
        ),
    ]
    warmed = {z: m for z, m in result.models.demand.items() if m.has_temperature}
    if warmed:
        responses = {zone: model.temperature_response() for zone, model in warmed.items()}
        caption = "What a lasting spell of each temperature adds to demand, above the mildest."
        blocks.append(Picture(plots.plot_response(responses, result.data.label), caption))
    if result.scores.empty:
        return [Section("Daily demand", ["The daily model was not tested on hidden days."], blocks)]
    sections = [Section("Daily demand", _conclusions(result), [*blocks, _scores(result)])]
    return sections + ([_paper_section(result)] if result.scores.model.ne(DEFAULT).any() else [])


def _mean_scores(result: DailyDemand) -> pd.DataFrame:
    return result.scores.drop(columns="zone").groupby(["test", "model"], sort=False).mean()


def _conclusions(result: DailyDemand) -> list[str]:
    sentences = []
    for test, rows in _mean_scores(result).groupby("test", sort=False):
        rows = rows.droplevel("test")
        ours, others = rows.loc[DEFAULT], rows.drop(DEFAULT)
        days = "hidden weeks" if test == "weeks" else "the last year, foretold from earlier days"
        sentence = (
            f"On {days}, the daily model errs by {ours.mape:.1f}% and its 95% intervals hold "
            f"{ours.coverage:.0%} of the days."
        )
        if len(others):
            sentence += (
                f" Its RMSE is {ours.rmse / others.rmse.min():.2f} times that of the best of four "
                "tuned models on same-day features."
            )
        sentences.append(sentence)
    if "emissions_t" in result.predictions:
        tonnes = result.predictions.groupby("zone").emissions_t.mean().sum()
        sentences.append(f"Modelled emissions average {tonnes:,.0f} t of CO₂ a day.")
    return sentences


def _scores(result: DailyDemand) -> Listing:
    rows = _mean_scores(result).reset_index()
    size = "{:,.0f}" if rows.rmse.min() >= 20 else "{:,.3g}"
    columns = {
        "test": ("Test", lambda test: TESTS.get(test, "")),
        "model": ("Model", plots.model_name),
        "r2": ("R²", "{:.3f}"),
        "rmse": ("RMSE", size),
        "mae": ("MAE", size),
        "median_ae": ("Median error", size),
        "coverage": ("In the 95% interval", "{:.0%}"),
        "peak_coverage": ("On peak days", "{:.0%}"),
    }
    caption = (
        f"Scores on days that no model saw, in {result.data.unit or 'the unit of demand'}"
        f"{', averaged over the zones' * (len(result.holdouts) > 1)}. Peak days are the tenth with "
        "the highest prediction."
    )
    return listing(rows.assign(test=rows.test.mask(rows.test.duplicated(), "")), columns, caption)


def _paper_section(result: DailyDemand) -> Section:
    weeks = {
        zone: holdouts["weeks"] for zone, holdouts in result.holdouts.items() if "weeks" in holdouts
    }
    zone = max(weeks, key=lambda each: weeks[each].demand.mean())
    holdout, label = weeks[zone], result.data.label
    later, importance = result.holdouts[zone].get("later"), holdout.importance()
    curves = {model: holdout.validation_curve(model) for model in holdout.tunings}
    blocks: list[Block] = [
        "Four common models were searched on three quarters of the weeks, with each day's own "
        "weather and calendar as features."
        + f" The figures are for {name_of(zone)}, the largest."
        * (len(weeks) > 1),
        Picture(plots.plot_importance(importance), "How much each model leans on each feature."),
        Picture(
            plots.plot_effects(holdout, importance.index, label),
            f"Accumulated local effects in the best of the four: "
            f"{plots.model_name(holdout.best_of_paper)}.",
        ),
        Picture(
            plots.plot_taylor(weeks),
            "Taylor diagram of the hidden weeks. The star is a perfect model; errors are in "
            "standard deviations of demand.",
        ),
        Picture(
            plots.plot_residuals(holdout),
            "Errors on hidden weeks: against a normal sample (left), and how long they last "
            "(right).",
        ),
        Picture(
            plots.plot_validation_curves(curves),
            "Curves that part show overfitting. Bars are one standard deviation over the folds.",
        ),
    ]
    if later:
        caption = "The last twelve weeks, split into three parts, as foretold from the year before."
        blocks.append(Picture(plots.plot_decomposition(later, label), caption))
    return Section("What drives daily demand", blocks=blocks)
