"""From files to a report, as whole processes on simulated cities.

python benchmarks/workflow.py scaling    the zones command at 5,000 and 50,000 areas
python benchmarks/workflow.py paper      the paper's steps, beside the same from the libraries
"""

import sys
import tempfile
from pathlib import Path

from measuring import ECMICRO, cost_of, print_header, print_row, timed

ZONES = 3
CELL_KM = 0.4


def write_city(folder, size, vertices=0):
    import numpy as np
    import shapely

    import ecmicro as ec

    city = ec.simulate_city(int(size), seed=12)
    areas = city.areas
    if vertices := int(vertices):
        fine = shapely.segmentize(
            areas.geometry.values, shapely.length(areas.geometry.values) / vertices
        )
        areas = areas.set_geometry(
            shapely.transform(fine, lambda xy: xy + 4e-5 * np.sin(4e3 * xy[:, ::-1])), crs=areas.crs
        )
    city.usage.to_csv(Path(folder, "usage.csv"), index=False)
    areas.to_file(Path(folder, "areas.gpkg"))


def with_ecmicro(folder):
    import ecmicro as ec

    areas, panel = ec.read_areas(f"{folder}/areas.gpkg"), ec.read_usage(f"{folder}/usage.csv")
    zoning = ec.find_zones(panel, areas, ZONES)
    ec.assess_fields(zoning).plot().savefig(f"{folder}/fields.png")
    ec.regress(zoning)
    ec.fit_curves(zoning).plot().savefig(f"{folder}/curves.png")
    ec.krige_surface(panel, areas, zoning.zones, cell_km=CELL_KM).explore(zoning).save(
        f"{folder}/map.html"
    )


def with_libraries(folder):
    """The same steps, each as its library's own documentation has it."""
    import folium
    import geopandas as gpd
    import matplotlib.pyplot as plt
    import numpy as np
    import pandas as pd
    from gp_regression import tutorial_recipe
    from pykrige import OrdinaryKriging
    from scipy import stats
    from sklearn.cluster import KMeans
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics.pairwise import haversine_distances

    usage = pd.read_csv(f"{folder}/usage.csv", dtype={"area_id": str}).query("kwh > 0")
    logs = np.log10(
        usage.eval("hec = kwh / households").pivot(index="area_id", columns="month", values="hec")
    ).dropna()
    areas = gpd.read_file(f"{folder}/areas.gpkg").set_index("area_id").loc[logs.index]
    areas["zone"] = KMeans(ZONES, n_init=10, random_state=0).fit_predict(
        logs.div(logs.sum(axis=1), axis=0)
    )
    plane = areas.to_crs(areas.estimate_utm_crs())
    centres, (west, south, east, north) = plane.centroid, plane.total_bounds
    grid = gpd.GeoDataFrame(
        geometry=gpd.points_from_xy(
            *np.mgrid[west : east : 1000 * CELL_KM, south : north : 1000 * CELL_KM].reshape(2, -1),
            crs=plane.crs,
        )
    ).sjoin(plane[["zone", "geometry"]])
    figure, panels = plt.subplots(ZONES, 6, figsize=(15, 7))
    for (zone, rows), axes in zip(areas.groupby("zone"), panels, strict=True):
        series, points = logs.loc[rows.index], centres[rows.index]
        pairs, lonlat = np.triu_indices(len(rows), 1), points.to_crs(4326)
        km = 6371 * haversine_distances(np.radians(np.column_stack([lonlat.y, lonlat.x])))[pairs]
        covariance = np.cov(series)[pairs]
        axes[0].plot(km, covariance, ",")
        for values, histogram, qq in [(km, *axes[1:3]), (covariance, *axes[3:5])]:
            histogram.hist(values, 30)
            stats.probplot(values, plot=qq)
        income, level = np.log10(rows.income.to_numpy()), series.mean(axis=1).to_numpy()
        LinearRegression().fit(income[:, None], level)
        along = np.linspace(income.min(), income.max(), 60)
        axes[5].errorbar(along, *tutorial_recipe("float32")(income, level, None, along, None))
        cells = grid.geometry[grid.zone == zone]
        OrdinaryKriging(points.x, points.y, level, "exponential").execute(
            "points", cells.x, cells.y
        )
    figure.savefig(f"{folder}/fields.png")
    page = folium.Map(tiles=None)
    folium.Choropleth(areas.reset_index(), areas.zone, key_on="feature.properties.area_id").add_to(
        page
    )
    page.save(f"{folder}/map.html")


def own(step, *arguments):
    return cost_of(sys.executable, __file__, step.__name__, *arguments)


def scaling():
    print_header("Job", "Seconds", "Peak MB", "Report and map, MB")
    fastest = min((cost_of(*ECMICRO, "--help") for _ in range(3)), key=lambda cost: cost.seconds)
    print_row("ecmicro --help", f"{fastest.seconds:.2f}", f"{fastest.peak_mb:.0f}", "")
    # The first size only compiles the kernels.
    for size, vertices in [(100, 0), (5_000, 0), (5_000, 1_000), (50_000, 0)]:
        with tempfile.TemporaryDirectory() as folder:
            own(write_city, folder, size, vertices)
            out = Path(folder, "out")
            cost = cost_of(
                *ECMICRO,
                "zones",
                f"{folder}/usage.csv",
                "--areas",
                f"{folder}/areas.gpkg",
                "--zones",
                4,
                "--out",
                out,
            )
            megabytes = sum(page.stat().st_size for page in out.glob("*.html")) / 1e6
        if size > 100:
            job = f"{size:,} areas" + (f" of {vertices:,} vertices" if vertices else "")
            print_row(job, f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}", f"{megabytes:.1f}")


def after_imports(name, folder):
    """Time the steps in a process that has already done them once, on a small city."""
    step = {each.__name__: each for each in (with_ecmicro, with_libraries)}[name]
    with tempfile.TemporaryDirectory() as small:
        write_city(small, 1_000)
        step(small)
    print(timed(lambda: step(folder))[0])


def paper():
    print_header("5,000 areas by 72 months", "Process seconds", "Seconds after imports", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        own(write_city, folder, 5_000)
        for name, step in {"ecmicro": with_ecmicro, "The libraries": with_libraries}.items():
            warm, cost = float(own(after_imports, step.__name__, folder).stdout), own(step, folder)
            print_row(name, f"{cost.seconds:.1f}", f"{warm:.1f}", f"{cost.peak_mb:,.0f}")


if __name__ == "__main__":
    steps = {
        step.__name__: step
        for step in (scaling, paper, write_city, after_imports, with_ecmicro, with_libraries)
    }
    steps[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else sys.exit(__doc__)
