"""How often the claims about zones hold, on simulated maps with planted seasons.

    python benchmarks/zone_claims.py [confidence] [borders] [pattern]

A strength is the difference between adjoining zones, in standard errors of one area's own bills.
"""

import runpy
import sys
from collections import Counter
from itertools import count, product
from pathlib import Path

import numpy as np
from measuring import print_header, print_row

import ecmicro as ec

TESTS = Path(__file__).parents[1] / "tests" / "zones"
PlantedMap = runpy.run_path(str(TESTS / "conftest.py"))["PlantedMap"]
calibration_gap = runpy.run_path(str(TESTS / "test_confidence.py"))["calibration_gap"]
SMOOTH = runpy.run_path(str(TESTS / "test_borders.py"))["SMOOTH"]
CLAIMS = runpy.run_path(str(TESTS / "test_claims.py"))
SHAPES = [
    lambda land: land.strips,
    lambda land: (land.x + 0.15 * np.sin(8 * land.y) > 0.6).astype(int),
    lambda land: 2 * (land.x > 0.5) + (land.y > 0.4),
    lambda land: (np.hypot(land.x - 0.4, land.y - 0.5) < 0.3).astype(int),
]
SEEDS = count(10_000)


def confidence():
    print_header("Areas", "Strength", "Right", "Mean confidence", "Calibration gap")
    for (size, runs), strength in product([(50, 8), (240, 4), (2_500, 1)], [1, 1.5, 2, 3]):
        said, right = [], []
        for shape, months, _ in product(SHAPES, [12, 48], range(runs)):
            land = PlantedMap(size, months, next(SEEDS))
            truth = shape(land)
            zoning = land.draw(strength * truth, truth.max() + 1, quick=False)
            said.append(zoning.confidence)
            right.append(zoning.codes == truth)
        figures = np.mean(right), np.mean(said), calibration_gap(said, right)
        print_row(size, strength, *(f"{figure:.1%}" for figure in figures))


def borders():
    print_header("Areas", "Method", "Truth", "Borders", "Step", "Slope")
    steps = [lambda land, shape=shape: shape(land) + 0.2 * land.field(0.15) for shape in SHAPES[:2]]
    truths = {"No jump": (SMOOTH.values(), [2, 4, 10]), "Steps": (steps * 2, [4, 10])}
    sizes = [(50, 6), (240, 4), (1_500, 1)]
    for (size, runs), method, truth in product(sizes, ["spatial", "kmeans"], truths):
        found = Counter()
        for field, strength, run in product(*truths[truth], range(runs)):
            land = PlantedMap(size, 24, next(SEEDS), crowding=1 + run % 2)
            swing, zones = strength * field(land) + 0.7 * land.quirks(), 3 - (field is steps[1])
            zoning = land.draw(swing, zones, method, quick=False, noise=0.7)
            found.update(ec.assess_borders(zoning).table.verdict)
        shares = (f"{found[verdict] / found.total():.1%}" for verdict in ("step", "slope"))
        print_row(size, method, truth, found.total(), *shares)


def pattern():
    print_header("Areas", "Truth", "Zones", "No zones")
    truths = CLAIMS["NULLS"] | {
        "two zones": lambda land: land.territory(10 * (land.x > np.median(land.x)))
    }
    for size, truth in product([12, 30, 200], truths):
        lands = [PlantedMap(size, 24, next(SEEDS)) for _ in range(20)]
        found = CLAIMS["verdicts"](truths[truth](land) for land in lands * 15)
        print_row(size, truth, f"{found['zones']:.1%}", f"{found['no zones']:.1%}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("confidence", "borders", "pattern"):
        {"confidence": confidence, "borders": borders, "pattern": pattern}[name]()
