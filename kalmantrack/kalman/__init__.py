"""A Kalman filter and smoother for any linear or linearised system. It is independent of GPS.

    x[k] = F[k] x[k-1] + B[k] u[k] + w,   w ~ N(0, Q[k])
    z[k] = H[k] x[k] + v,                 v ~ N(0, R[k])

`predict` and `update` take one step, and `filter` and `smooth` take a whole series. All four run the
equations in `kalmantrack.kalman.steps`. A NaN in z means that it was not observed.
"""

from kalmantrack.kalman.series import (
    Filtered,
    Smoothed,
    SmoothedMeans,
    filter,
    predict,
    smooth,
    smooth_means,
    update,
)

__all__ = ["Filtered", "Smoothed", "SmoothedMeans", "filter", "predict", "smooth", "smooth_means", "update"]
