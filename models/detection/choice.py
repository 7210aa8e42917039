"""Choosing what to inspect a part with, by how many planted defects each method sees."""

from collections.abc import Callable

from ..errors import UsageError
from .candidate import CLEAR_GAIN, GOOD_ENOUGH, Candidate, fit_candidate
from .network import INSTALL_HINT, Network, is_installed
from .options import Method
from .survey import Progress, Survey, within


def choose(
    method: Method,
    survey_for: Callable[[Method, Network | None], Survey],
    network: Network | None,
    progress: Progress,
) -> tuple[Candidate, str | None]:
    """The fitted method and, if `method` left the choice open, the reason for it."""
    if method is not Method.AUTO:
        network = (network or Network.fetch()) if method is Method.DEEP else None
        return fit_candidate(survey_for(method, network), progress), None
    sparse = fit_candidate(survey_for(Method.SPARSE, None), within(progress, 0, 0.5))
    sees = f"sparse sees {sparse.seen:.0%} of the planted defects"
    if sparse.seen >= GOOD_ENOUGH:
        return sparse, f"{sees}, so the slower deep is not needed"
    weak = f"{sees}, which is weak, but deep could not be tried"
    if not is_installed():
        return sparse, f"{weak}: {INSTALL_HINT}"
    try:
        network = network or Network.fetch()
    except UsageError as error:
        return sparse, f"{weak}: {error}"
    sparse.calibration.survey.forget_images()
    deep = fit_candidate(survey_for(Method.DEEP, network), within(progress, 0.5, 1))
    # Planted defects are plainer than real ones, which flatters sparse: it has to be ahead.
    both = f"{sees}, which is weak, and deep sees {deep.seen:.0%}"
    if sparse.seen > deep.seen + CLEAR_GAIN:
        return sparse, both
    if deep.seen <= sparse.seen:
        both += f"; sparse would have to lead by {100 * CLEAR_GAIN:.0f} points"
    return deep, both
