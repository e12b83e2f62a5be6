"""The gradient of a loss on the smoothed states with respect to the smoother's variances.

The adjoint problem is the same smoother with zero measurements and the loss's gradient as a linear term, so
a gradient costs one more pass of the product's own Kalman code.
"""

import numpy as np

from kalmantrack import kalman
from kalmantrack.arrays import Floats, Vectors
from kalmantrack.estimation.learned.smoother import (
    DRIFT,
    INITIAL_COVARIANCE,
    POSITION,
    VELOCITY,
    Noise,
    Problem,
    bound_variances,
    build_model,
)

# A measurement of g·R with this variance R adds the linear term g, and no information.
LINEAR_TERM_VARIANCE = 1e30


def compute_variance_gradient(
    problem: Problem,
    variances: Floats,
    smoothed: kalman.SmoothedMeans,
    position_gradient: Vectors,
    velocity_gradient: Vectors,
) -> Floats:
    """Return the derivatives of the loss by the logarithm of each unbounded variance."""
    bounded = bound_variances(problem, variances)
    model = build_model(problem, bounded)
    linear_terms = np.column_stack([position_gradient, velocity_gradient])
    model["z"] = np.hstack([model["z"] * 0, linear_terms * LINEAR_TERM_VARIANCE])
    model["variances"] = np.hstack([model["variances"], np.full(linear_terms.shape, LINEAR_TERM_VARIANCE)])
    model["H"], model["u"] = np.vstack([model["H"], np.eye(3)[[POSITION, VELOCITY]]]), None
    adjoint = kalman.smooth_means(kalman.filter(np.zeros(3), INITIAL_COVARIANCE, **model))

    # A measurement: dL/dR = -conj(h·x_adjoint) (z - h·x) / R²
    x, a = smoothed.x.T, adjoint.x.T.conj()
    residual_products = {
        Noise.FIX: (a[POSITION] + a[DRIFT]) * (problem.fix - x[POSITION] - x[DRIFT]),
        Noise.ZERO_DRIFT: -a[DRIFT] * x[DRIFT],
        Noise.ZERO_VELOCITY: -a[VELOCITY] * x[VELOCITY],
    }
    for noise, observation in problem.observations.items():
        state = POSITION if noise is Noise.TERRAIN else VELOCITY
        residual_products[noise] = np.nan_to_num(a[state] * (observation - x[state]))
    gradient = np.zeros(bounded.shape)
    for noise, product in residual_products.items():
        gradient[noise] = -product.real * variances[noise] / bounded[noise] ** 2

    # A process noise: dL/dq = conj(r_adjoint) (dQ/dq) r
    (rp, rv, rb), (ap, av, ab), dt_s = smoothed.r.T, adjoint.r.T.conj(), problem.dt_s
    acceleration = dt_s * (ap * rp * dt_s * dt_s / 3 + (ap * rv + av * rp) * dt_s / 2 + av * rv)
    process = slice(Noise.ACCELERATION, None)
    slope = bounded[process] ** 2 / variances[process]
    gradient[process] = np.array([acceleration, ab * rb, ap * rp]).real * slope * ~problem.is_start
    return gradient
