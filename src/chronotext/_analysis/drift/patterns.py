"""Which course the change between periods takes: none, a slope, steps, or there and back."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from chronotext._analysis.drift.separation import Separation
from chronotext._utils.arrays import Floats

Kind = Literal["none", "gradual", "sudden", "recurring"]

# A change must be this large, and this many standard deviations above shuffled dates.
SMALLEST_DISTANCE, _CLEAR = 0.002, 6.0
# Drift recurs if no one-way course explains this share of what the best course of any shape does.
_ONE_WAY_SHARE = 0.8
# A gradual change takes at least this share of the time.
_SLOPE_SHARE = 1 / 3
_MOST_STEPS, _STEP_GAIN, _NEARLY_ALL = 3, 1.15, 0.85
# A single departure for less than this share of the periods is an episode: two sudden changes.
_EPISODE_SHARE = 0.2
_FEWEST_FOR_HALF_STEPS = 10
_SLOPE_ENDS = 13


@dataclass(frozen=True, eq=False)
class Pattern:
    kind: Kind
    distance: float
    floor: float  # the distance that the same search finds when dates are shuffled
    clarity: float  # in standard deviations of the shuffles
    shape: Floats  # the ideal that fits best, from 0 to 1 by period
    course: Floats  # each period's real place on the way
    cuts: tuple[int, ...] = ()  # the periods that begin a new state


def find_pattern(real: Separation, shuffled: list[Separation], times: Floats) -> Pattern:
    """`times` are the middles of the periods."""
    steps, slopes = _steps(len(times)), _slopes(times)
    one_way = np.concatenate([steps, slopes])
    fits, (most, free) = real.explained(one_way), real.leading()
    chance = np.array([(each.explained(one_way).max(), each.leading()[0]) for each in shuffled])
    clarities = ((fits.max(), most) - chance.mean(0)) / chance.std(0, ddof=1).clip(1e-9)
    noise = float(np.std([each.explained(slopes[0]) for each in shuffled]))
    # A course of any shape also fits noise: that in all directions (the spiked Wigner law says how
    # much), and that along the change itself.
    sure = (most + np.sqrt(max(most**2 - chance[:, 1].mean() ** 2, 0))) / 2
    sure -= len(times) * noise**2 / 2 / real.sampling

    returns = clarities[1] > _CLEAR and fits.max() + 3 * noise < _ONE_WAY_SHARE * sure
    if returns and len(cuts := _turns(free, real.masses)) > 1:
        is_episode = len(cuts) == 2 and cuts[1] - cuts[0] < _EPISODE_SHARE * len(times)
        kind: Kind = "sudden" if is_episode else "recurring"
        shape, explained = np.searchsorted(cuts, range(len(times)), "right") % 2.0, sure
    else:
        cuts = _sudden_cuts(real, steps, slopes, noise)
        kind = "sudden" if cuts else "gradual"
        shape, explained = one_way[fits.argmax()], fits.max()

    distance, clarity = real.distance(shape, explained), float(clarities.max())
    floor = real.distance(shape, chance[:, 0].mean())
    if distance < SMALLEST_DISTANCE or clarity < _CLEAR:
        kind, cuts = "none", ()
    return Pattern(kind, distance, floor, clarity, shape, _course(real, shape, explained), cuts)


def _steps(count: int) -> Floats:
    """A step before each period but the first; then, given many periods, one inside each."""
    steps = np.triu(np.ones((count, count)))[1:]
    halves = (steps[:-1] + steps[1:]) / 2
    return np.concatenate([steps, halves]) if count >= _FEWEST_FOR_HALF_STEPS else steps


def _slopes(times: Floats) -> Floats:
    """Even rises between two points, by the calendar and by the count of periods."""
    slopes = []
    for clock in (times, np.arange(len(times))):
        progress = (clock - clock[0]) / (clock[-1] - clock[0])
        spans = [(0, 1), *combinations(np.linspace(0, 1, _SLOPE_ENDS), 2)]
        wide = max(_SLOPE_SHARE, min(3 / (len(times) - 1), 1)) - 1e-9
        slopes += [np.interp(progress, span, (0, 1)) for span in spans if span[1] - span[0] > wide]
    return np.array(slopes)


def _sudden_cuts(real: Separation, steps: Floats, slopes: Floats, noise: float) -> tuple[int, ...]:
    """One step, if it explains more than any slope; or a few, if they explain nearly all."""
    count, fits = len(real.masses), real.explained(steps)
    if count < 3:
        return ()
    cuts, explained = [int(fits[: count - 1].argmax())], fits.max()
    slope = real.explained(slopes).max()
    found = [*cuts] if explained > slope + noise / 4 else []
    waves = np.cos(np.pi * np.outer(range(1, _MOST_STEPS + 1), np.arange(count) + 0.5) / count)
    for number in range(2, min(_MOST_STEPS, count // 4) + 1):
        others = [cut for cut in range(count - 1) if all(abs(cut - old) > 1 for old in cuts)]
        more = [real.explained_together(steps[[*cuts, cut]]) for cut in others]
        cuts.append(others[int(np.argmax(more))])
        rivals = real.explained_together(waves[:number]), slope, _STEP_GAIN * explained
        explained = max(more)
        if explained > max(max(rivals) + 4 * noise, _NEARLY_ALL * np.trace(real.gram)):
            found = [*cuts]
    return tuple(sorted(cut + 1 for cut in found))


def _turns(values: Floats, masses: Floats) -> tuple[int, ...]:
    """Where `values` change between high and low. Those near the middle change nothing."""
    middle = np.average(values, weights=masses)
    for _ in range(5):
        above = values > middle
        high, low = (np.average(values, weights=masses * side) for side in (above, ~above))
        middle = (high + low) / 2
    clear = np.flatnonzero(np.abs(values - middle) > (high - low) / 4)
    return tuple(
        int(a + 1 + (above[a + 1 : b] == above[a]).sum())
        for a, b in pairwise(clear)
        if above[a] != above[b]
    )


def _course(real: Separation, shape: Floats, explained: float) -> Floats:
    """What the periods show along the direction of the change, on the scale of `shape`."""
    direction, roots = real.directions(shape), np.sqrt(real.masses)
    scale = np.ptp(direction / roots) * max(explained, 1e-9)
    middle = np.average(shape, weights=real.masses)
    return np.asarray(middle + real.gram @ direction / roots / scale)
