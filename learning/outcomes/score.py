"""How good an outcome was."""

from learning.settings import Settings

FEEDBACK = ("helpful", "neutral", "harmful")


def score_outcome(
    settings: Settings, success: bool, seconds: float, errors: int, retries: int
) -> tuple[float, str]:
    """The score, from 0 to 1, and the feedback."""
    fast, middling, slow = settings.speed_scores
    minutes = seconds / 60
    speed = fast if minutes < settings.fast_minutes else slow if minutes > settings.slow_minutes else middling
    parts = (
        (settings.success_weight, float(success)),
        (settings.speed_weight, speed),
        (settings.errors_weight, _step(settings.error_scores, errors)),
        (settings.retries_weight, _step(settings.retry_scores, retries)),
    )
    score = round(sum(weight * part for weight, part in parts) / sum(weight for weight, _ in parts), 4)
    if not success:
        return score, "harmful"
    return score, "helpful" if score >= settings.helpful_score else "neutral"


def _step(scores: tuple[float, ...], count: int) -> float:
    return scores[min(max(count, 0), len(scores) - 1)]
