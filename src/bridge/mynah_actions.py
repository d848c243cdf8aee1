"""Describes a Box action space in the float32 values that mynah computes with."""

from __future__ import annotations

from typing import Any

# The square of a larger action overflows float32. Such a bound stands for infinity.
MAX_ACTION_BOUND = 1e18


def get_action_bounds(space: Any, limits: list[float]) -> Any:
    """Returns a [low, high] row for each action value, narrowed to `limits` unless that is empty.

    Raises ValueError if actions cannot be scaled to the bounds.
    """
    import numpy as np

    bounds = np.stack([space.low.ravel(), space.high.ravel()], 1).astype(float)
    if space.dtype.kind != "f":
        # Gymnasium stores an infinite bound of an integer Box as the limit of its dtype.
        is_bounded = np.stack([space.bounded_below.ravel(), space.bounded_above.ravel()], 1)
        bounds = np.where(is_bounded, bounds, [-np.inf, np.inf])
    if limits:
        bounds = bounds.clip(limits[0], limits[1])
    if not (np.abs(bounds) < MAX_ACTION_BOUND).all():
        raise ValueError(
            f"its action space {space} is unbounded: actions are scaled to the bounds, which must be finite and below "
            f"{MAX_ACTION_BOUND:g} in magnitude; set `action_bounds = [low, high]` under [envs]"
        )
    low, high = round_bounds_inward(bounds, space.dtype).T
    if not (low < high).all():
        narrowed = f" within `action_bounds` {limits}" if limits else ""
        raise ValueError(f"its action space {space}{narrowed} must have unequal bounds in float32")
    return bounds


def round_bounds_inward(bounds: Any, dtype: Any) -> Any:
    """Returns the widest bounds within `bounds` that both float32 and `dtype` represent exactly."""
    import numpy as np

    if dtype.kind != "f":
        bounds = np.stack([np.ceil(bounds[:, 0]), np.floor(bounds[:, 1])], 1)
    rounded = bounds.astype(np.float16 if dtype == np.float16 else np.float32)
    is_outside = np.stack([rounded[:, 0] < bounds[:, 0], rounded[:, 1] > bounds[:, 1]], 1)
    inward = np.array([np.inf, -np.inf], rounded.dtype)
    return np.where(is_outside, np.nextafter(rounded, inward), rounded).astype(np.float32)


def describe_quantization(bounds: Any, dtype: Any) -> dict[str, Any] | None:
    """Returns how float32 actions are rounded to `dtype`, or None if they need no rounding."""
    import numpy as np

    inner_bounds = round_bounds_inward(bounds, dtype)
    precision = "integer" if dtype.kind != "f" else "float16" if dtype == np.float16 else "float32"
    if precision == "float32" and (inner_bounds == bounds.astype(np.float32)).all():
        return None
    return {"precision": precision, "bounds": inner_bounds.tolist()}
