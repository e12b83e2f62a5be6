"""Validate and broadcast the caller's matrices, allocate the results, and run the compiled loops."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kalmantrack.arrays import Floats
from kalmantrack.kalman import steps

type Means = NDArray[Any]  # real, or complex if the measurements are


class Filtered(NamedTuple):
    """The forward pass over T steps, with n states and m measurements.

    A step's measurements are processed sequentially, so y, S and K are each measurement's own, given the
    ones before it. Where z is NaN, so are y and S, and K is undefined.
    """

    x: Means  # (T, n) estimates from the measurements so far
    P: Floats  # (T, n, n) their covariances
    y: Means  # (T, m) innovations
    S: Floats  # (T, m) their variances
    K: Floats  # (T, m, n) gains
    F: Floats  # a stack of T, or of one for all steps
    H: Floats


class Smoothed(NamedTuple):
    """The backward pass. The last four fields give the disturbance estimates.

    The estimate of the process noise into step k is Q r, with covariance Q - Q N Q. The estimate of a
    measurement's noise is R u, with variance R - R D R, and u / D is its leave-one-out residual.
    """

    x: Means  # (T, n) estimates from all the measurements
    P: Floats  # (T, n, n) their covariances
    r: Means  # (T, n)
    N: Floats  # (T, n, n)
    u: Means  # (T, m)
    D: Floats  # (T, m)


class SmoothedMeans(NamedTuple):
    """The fields of `Smoothed` that are not covariances."""

    x: Means
    r: Means
    u: Means


def filter(
    x: ArrayLike,
    P: ArrayLike,
    *,
    F: ArrayLike,
    Q: ArrayLike,
    z: ArrayLike,
    H: ArrayLike,
    R: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    B: ArrayLike | None = None,
    u: ArrayLike | None = None,
) -> Filtered:
    """From x and P, predict and update once for each row of z, which has shape (T, m).

    If z is complex, so is the state: its two parts are independent axes that share one covariance.
    Each matrix is either one for all steps or a stack of T. Give the measurement noise as R or, when R is
    diagonal, as its diagonal `variances`. Without B, u is added to the state as it is.
    """
    dtype = complex if np.iscomplexobj(z) else float
    z = np.require(z, dtype, ("C", "A", "W"))
    T, m = z.shape
    n = np.asarray(x).size
    H = _stack(H, T, m, n)
    if (R is None) == (variances is None):
        raise ValueError("pass exactly one of R and variances")
    if variances is None:
        z, H, variances = _decorrelate(z, _broadcast(H, T, m, n), _broadcast(_stack(R, T, m, m), T, m, m))
    # The initial state precedes the estimates, each of which starts as its B u.
    means, covariances = np.zeros((T + 1, n), dtype), np.empty((T + 1, n, n))
    means[0], covariances[0] = x, _stack(P, 1, n, n)[0]
    if u is not None:
        means[1:] = u if B is None else np.einsum("...ij,...j->...i", np.asarray(B), np.asarray(u))
    F = _stack(F, T, n, n)
    y, S, K = np.empty((T, m), dtype), np.empty((T, m)), np.empty((T, m, n))
    model = F, _stack(Q, T, n, n), z, H, _broadcast(variances, T, m)
    steps.run_forward((0,) * n, model, (means, covariances, y, S, K), np.empty((n, n)))
    return Filtered(means[1:], covariances[1:], y, S, K, F, H)


def smooth(filtered: Filtered) -> Smoothed:
    """Improve each estimate with the measurements after it."""
    x, r, u = smooth_means(filtered)
    n = x.shape[1]
    P, N, D = filtered.P.copy(), np.zeros_like(filtered.P), np.zeros_like(filtered.S)
    steps.run_backward_covariances((0,) * n, tuple(filtered), P, N, D, np.empty((n, n)))
    return Smoothed(x, P, r, N, u, D)


def smooth_means(filtered: Filtered) -> SmoothedMeans:
    """Like `smooth`, without the covariances, which take most of its time."""
    means = SmoothedMeans(np.empty_like(filtered.x), np.zeros_like(filtered.x), np.zeros_like(filtered.y))
    steps.run_backward((0,) * filtered.x.shape[1], tuple(filtered), *means)
    return means


def predict(
    x: ArrayLike,
    P: ArrayLike,
    F: ArrayLike,
    Q: ArrayLike,
    B: ArrayLike | None = None,
    u: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """Return the state and its covariance one step later.

    For a nonlinear motion f with Jacobian F, pass u = f(x) - F x and no B.
    """
    step = filter(x, P, F=F, Q=Q, B=B, u=u, z=[[np.nan]], H=0, variances=1)
    return step.x[0], step.P[0]


def update(
    x: ArrayLike, P: ArrayLike, z: ArrayLike, H: ArrayLike, R: ArrayLike, hx: ArrayLike | None = None
) -> tuple[Floats, Floats]:
    """Return the state and its covariance after measuring z.

    For a nonlinear measurement h, pass its value at x as `hx` and its Jacobian as H.
    """
    z = np.array(z, dtype=float, ndmin=1)
    if hx is not None:
        z = z - np.asarray(hx) + np.asarray(H) @ np.asarray(x)
    step = filter(x, P, F=np.eye(np.size(x)), Q=0, z=z[None], H=H, R=R)
    return step.x[0], step.P[0]


def _stack(values: ArrayLike | None, T: int, rows: int, columns: int) -> Floats:
    """Return a contiguous stack of 1 or T matrices, since the compiled loops check no bounds."""
    array = np.array(values, float, ndmin=3, copy=None)
    # A matrix may be filled with zeros, but not with a nonzero scalar.
    if array.shape[1:] != (rows, columns) and array.any():
        raise ValueError(f"expected a matrix of shape {(rows, columns)}, not {array.shape[1:]}")
    return _broadcast(array, 1 if len(array) == 1 else T, rows, columns)


def _broadcast(values: ArrayLike, *shape: int) -> Floats:
    array = np.asarray(values, float)
    if array.shape == shape and array.flags.carray:
        return array
    return np.array(np.broadcast_to(array, shape), order="C")


def _decorrelate(z: Means, H: Floats, R: Floats) -> tuple[Means, Floats, Floats]:
    """Make the measurements independent, so that they can be processed sequentially.

    This is Gaussian elimination on R: each loses the noise that it shares with earlier ones.
    """
    z, H, R = z.copy(), H.copy(), R.copy()
    for i in range(z.shape[1] - 1):
        is_pivot = ~np.isnan(z[:, i, None]) & (R[:, i, i, None] > 0)
        factor = np.zeros(z[:, i + 1 :].shape)
        np.divide(R[:, i + 1 :, i], R[:, i, i, None], out=factor, where=is_pivot)
        z[:, i + 1 :] -= factor * np.nan_to_num(z[:, i, None])
        H[:, i + 1 :] -= factor[:, :, None] * H[:, i, None]
        R[:, i + 1 :] -= factor[:, :, None] * R[:, i, None]
    return z, H, R.diagonal(axis1=1, axis2=2)
