"""The interactive map."""

import json
import re
from collections.abc import Sequence
from importlib import resources

import folium
import numpy as np
import pandas as pd
from branca.element import MacroElement
from jinja2 import Template

from ecmicro.plots.layers import ImageLayer, Layer, confidence_layer, quantile_layer, zone_layer
from ecmicro.plots.shapes import outlines_of
from ecmicro.zones.zoning import Zoning

# Coordinates are stored as steps of this many degrees, about a metre.
STEP = 1e-5
MOST_SVG_AREAS = 3_000


class _Areas(MacroElement):
    """Draws the areas once and recolours them for each layer, so their shapes are stored once."""

    _template = Template(
        "{% macro header(this, kwargs) %}<title>Zones</title>"
        "<style>{{ this.css }}</style>{% endmacro %}"
        '{% macro html(this, kwargs) %}<p class="offline">This map needs a connection, to load '
        "Leaflet. The report shows the zones without one.</p>{% endmacro %}"
        "{% macro script(this, kwargs) %}{{ this.code }}\n"
        "drawAreas({{ this._parent.get_name() }}, {{ this.basemap.get_name() }}, {{ this.data }});"
        "{% endmacro %}"
    )

    def __init__(self, data: dict[str, object], basemap: folium.TileLayer) -> None:
        super().__init__()
        assets = resources.files(__package__) / "assets"
        self.css = (assets / "map.css").read_text(encoding="utf-8")
        self.code = (assets / "map.js").read_text(encoding="utf-8")
        self.basemap = basemap
        # folium runs its output through Jinja again, and the browser ends a script at </script>.
        # In JSON these characters occur only inside strings, where an escape means the same.
        self.data = re.sub(
            r"[<>&]|\{(?=[{%#])",
            lambda found: f"\\u{ord(found[0]):04x}",
            json.dumps(data, separators=(",", ":")),
        )


def zone_map(zoning: Zoning, images: Sequence[ImageLayer] = (), title: str = "Zones") -> folium.Map:
    """Return a map with a layer each for zones, confidence, use and income."""
    areas, unit = zoning.areas, zoning.panel.unit
    use_title = f"Use ({unit} per household a month)"
    layers = [zone_layer(zoning.zones), confidence_layer(zoning)]
    if has_hec := zoning.panel.has_hec:
        layers.append(quantile_layer(areas.hec, use_title, "viridis"))
    if "income" in areas and areas.income.notna().any():
        layers.append(quantile_layer(areas.income, "Income", "cividis"))
    facts = {
        "Area": areas.index.to_series(),
        "Name": areas.get("name"),
        "Zone": areas.zone,
        "Confidence": _spelled(areas.confidence, "{:.0%}"),
        "Use": _spelled(areas.hec, f"{{:,.0f}} {unit} a month") if has_hec else None,
        "Households": _spelled(zoning.territory.households, "{:,.0f}"),
        "Income": _spelled(areas.income, "{:,.0f}") if "income" in areas else None,
    }
    outlines = outlines_of(zoning.territory.areas)
    steps = np.round(outlines.lonlat / STEP).astype(np.int64)
    data = {
        "title": title,
        "step": STEP,
        "moves": np.diff(steps, axis=0, prepend=0).ravel().tolist(),
        "ringLengths": np.diff(outlines.ring_starts).tolist(),
        "ringAreas": outlines.ring_areas.tolist(),
        "layers": [_as_data(layer) for layer in layers] + [vars(image) for image in images],
        "facts": {
            name: f.astype(str).fillna("").tolist() for name, f in facts.items() if f is not None
        },
    }
    page = folium.Map(
        tiles=None, prefer_canvas=len(areas) > MOST_SVG_AREAS, control_scale=True, zoom_snap=0.25
    )
    page.default_js = [link for link in page.default_js if link[0] == "leaflet"]
    page.default_css = [link for link in page.default_css if link[0] == "leaflet_css"]
    # Tiles tell their server where the reader looks, so they load only when asked for.
    basemap = folium.TileLayer("Esri.WorldTopoMap", show=False).add_to(page)
    page.add_child(_Areas(data, basemap))
    return page


def _spelled(values: pd.Series, pattern: str) -> pd.Series:
    return values.map(pattern.format, na_action="ignore")


def _as_data(layer: Layer) -> dict[str, object]:
    return vars(layer) | {"classes": layer.classes.tolist()}
