"""The response to weather, the forecast, and its backtest."""

from ecmicro.core.errors import count_of
from ecmicro.demand.monthly.backtest import Backtest
from ecmicro.demand.monthly.forecast import Forecast
from ecmicro.plots.forecast import MOST_PANELS
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.report.content import Block, Listing, Picture, Section, listing

MOST_LISTED = 20


def forecast_sections(forecast: Forecast, backtest: Backtest | None) -> list[Section]:
    """Return a section on how use answers the weather, and one on the forecast."""
    return [_response_section(forecast), _forecast_section(forecast, backtest)]


def _response_section(forecast: Forecast) -> Section:
    blocks: list[Block] = [
        "Use is a base that follows the season and a damped trend, raised by heating below one "
        "balance point and by cooling above another. Zones are fitted together, so that each "
        "borrows from the others what its own months leave open.",
        Picture(forecast.response.plot(), "What heating and cooling add to each zone's use."),
        _parameters(forecast),
    ]
    return Section("Use and weather", blocks=blocks)


def _parameters(forecast: Forecast) -> Listing:
    zones = forecast.response.zones
    rows = forecast.response.estimates.reset_index().head(MOST_LISTED)
    columns = {
        "zone": ("Zone", zone_name),
        "heating_balance_c": ("Heats below (°C)", "{:.1f}"),
        "heating_slope": ("Per °C", "{:.1%}"),
        "cooling_balance_c": ("Cools above (°C)", "{:.1f}"),
        "cooling_slope": ("Per °C", "{:.1%}"),
        "precip_slope": ("Per 100 mm of rain", "{:+.1%}"),
        "late": ("Billed in a later month", "{:.0%}"),
    }
    caption = (
        "The fitted response, in shares of base use. A heating or cooling slope within two "
        "standard errors of zero is zero, though a very small one may still be chance. Rain's "
        "slope is shrunk but not tested, so it may be chance."
    )
    caption += f" These are the first {MOST_LISTED} zones." * (len(zones) > MOST_LISTED)
    colours = zone_colours(zones)
    rows = rows.assign(late=rows.lag_1 + rows.lag_2)
    return listing(rows, columns, caption, [colours[zone] for zone in rows.zone])


def _forecast_section(forecast: Forecast, backtest: Backtest | None) -> Section:
    largest = f" These are the {MOST_PANELS} largest zones." * (
        len(forecast.model.hec) > MOST_PANELS
    )
    blocks: list[Block] = [
        f"{forecast!r}. Where the weather is not known, the intervals include its variation.",
        Picture(forecast.plot(), f"Recent use, and the forecast with its 95% interval.{largest}"),
    ]
    conclusions = [_outlook(forecast)]
    if backtest is None:
        blocks.append(
            "The history is too short to test the forecast on months that it did not see."
        )
    else:
        errors = backtest.errors()
        conclusions.append(
            f"Tried on {count_of(backtest.rows.month.nunique(), 'past month')} that it had not "
            f"seen, with the weather known, the forecast erred by {errors.model:.1f}%; last year's "
            f"value erred by {errors.last_year:.1f}% and a degree-day regression by "
            f"{errors.degree_days:.1f}%."
        )
        caption = (
            "Forecasts made afresh from earlier months, with zones weighted by their households. "
            f"The 95% intervals held {backtest.coverage:.0%} of the months. Every method is given "
            "the same zones."
        )
        blocks.append(Picture(backtest.plot(), caption))
    return Section("The forecast", conclusions, blocks)


def _outlook(forecast: Forecast) -> str:
    rows = forecast.table[forecast.table.month < forecast.table.month.min() + 12]
    weights = rows.zone.map(forecast.households)
    mean = (rows.hec * weights).sum() / weights.sum()
    before = forecast.model.hec.stack().reindex(zip(rows.zone, rows.month - 12, strict=True))
    known = before.notna().to_numpy()
    sentence = (
        f"Over the next {count_of(rows.month.nunique(), 'month')}, use is forecast at {mean:,.0f} "
        f"{forecast.history.unit or 'use'} per household a month"
    )
    if not known.any():
        return f"{sentence}."
    change = (rows.hec * weights)[known].sum() / (before.to_numpy() * weights)[known].sum() - 1
    return f"{sentence}, {abs(change):.1%} {'above' if change > 0 else 'below'} a year before."
