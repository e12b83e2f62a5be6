"""The equations of the Kalman filter and smoother, one function each, and the loops over them.

Letters follow Durbin and Koopman, *Time Series Analysis by State Space Methods*, for the backward
pass (r, N, u, D) and the usual engineering ones for the rest. The sums over the n states are written
out, because for small matrices that is several times faster than a call to BLAS.

The means (x, z, y, r, u) may be complex. The two parts are then independent axes with one real covariance.
"""

import math
from typing import Any

from kalmantrack.arrays import Floats
from kalmantrack.compiled import compile_inline, compile_kernel

# A tuple as long as the state. Its length is part of its type, so each size gets its own unrolled code.
type Size = tuple[int, ...]
type Arrays = tuple[Any, ...]


@compile_inline
def predict(n: int, k: int, x: Any, P: Floats, F: Floats, Q: Floats, FP: Floats) -> None:
    """Add the prediction from step k to x[k + 1], which holds B u, and store its covariance in P[k + 1]."""
    # x⁻ = F x + B u, and the product F P
    for i in range(n):
        mean = x[k + 1, i]
        for j in range(n):
            mean += F[i, j] * x[k, j]
            total = 0.0
            for a in range(n):
                total += F[i, a] * P[k, a, j]
            FP[i, j] = total
        x[k + 1, i] = mean
    # P⁻ = (F P) Fᵀ + Q
    for i in range(n):
        for j in range(i + 1):
            total = Q[i, j]
            for a in range(n):
                total += FP[i, a] * F[j, a]
            P[k + 1, i, j] = P[k + 1, j, i] = total


@compile_inline
def update(
    n: int, x: Any, P: Floats, z: Any, h: Floats, R: float, K: Floats, Ph: Floats
) -> tuple[Any, float]:
    """Apply one measurement z = h·x + noise of variance R. Return the innovation y and its variance S."""
    # y = z - h·x,  S = h P hᵀ + R
    y, hPh = z, 0.0
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += P[i, j] * h[j]
        Ph[i] = total
        y -= h[i] * x[i]
        hPh += h[i] * total
    S = max(hPh, 0.0) + R
    # K = P hᵀ / S,  x = x + K y
    precision = 1 / S
    for i in range(n):
        K[i] = Ph[i] * precision
        x[i] += K[i] * y
    # Joseph's form, P = (I - K h) P (I - K h)ᵀ + K R Kᵀ, stays positive despite rounding. With
    # A = P - K (P hᵀ)ᵀ it is P = A - e Kᵀ, where e = A hᵀ - K R is zero in exact arithmetic.
    for i in range(n - 1, -1, -1):
        e = -K[i] * R
        for j in range(n):
            P[i, j] -= K[i] * Ph[j]
            e += P[i, j] * h[j]
        for j in range(i, n):
            P[i, j] = P[j, i] = P[i, j] - e * K[j]
    return y, S


@compile_kernel
def run_forward(size: Size, model: Arrays, filtered: Arrays, work: Floats) -> None:
    """Run the filter: at each step predict, then apply each measurement that is not NaN.

    x and P have a leading row for the initial state. A matrix stack of length 1 serves all steps.
    """
    n = len(size)
    F, Q, z, H, R = model
    x, P, y, S, K = filtered
    for k in range(len(z)):
        predict(n, k, x, P, F[k * (len(F) > 1)], Q[k * (len(Q) > 1)], work)
        for m in range(z.shape[1]):
            if math.isnan(z[k, m].real):
                y[k, m] = S[k, m] = math.nan
            else:
                h = H[k * (len(H) > 1), m]
                y[k, m], S[k, m] = update(n, x[k + 1], P[k + 1], z[k, m], h, R[k, m], K[k, m], work[0])


@compile_kernel
def run_backward(size: Size, filtered: Arrays, x_smooth: Any, r: Any, u: Any) -> None:
    """Run the Rauch-Tung-Striebel pass for the means, in the form of Bryson and Frazier.

    The textbook step is xˢ = x + C (xˢ' - x⁻') with C = P Fᵀ (P⁻')⁻¹, where ' is the next step. This form
    carries r = (P⁻)⁻¹ (xˢ - x⁻) instead, and builds it from the stored innovations. The result is the
    same, the control term cannot get lost, and nothing is inverted. r and u must hold zeros.
    """
    n = len(size)
    x, P, y, S, K, F, H = filtered
    for k in range(len(x) - 1, -1, -1):
        # xˢ = x + P r
        for i in range(n):
            mean = x[k, i]
            for j in range(n):
                mean += P[k, i, j] * r[k, j]
            x_smooth[k, i] = mean
        # u = y / S - K·r,  r = r + hᵀ u
        for m in range(y.shape[1] - 1, -1, -1):
            if not math.isnan(S[k, m]):
                error = y[k, m] * (1 / S[k, m])
                for i in range(n):
                    error -= K[k, m, i] * r[k, i]
                for i in range(n):
                    r[k, i] += H[k * (len(H) > 1), m, i] * error
                u[k, m] = error
        # r = Fᵀ r', into the previous step
        if k:
            for i in range(n):
                for j in range(n):
                    r[k - 1, i] += F[k * (len(F) > 1), j, i] * r[k, j]


@compile_kernel
def run_backward_covariances(
    size: Size, filtered: Arrays, P_smooth: Floats, N: Floats, D: Floats, work: Floats
) -> None:
    """Run the backward pass for the covariances, which do not depend on the means.

    It carries N = (P⁻)⁻¹ (P⁻ - Pˢ) (P⁻)⁻¹, as `run_backward` carries r. N and D must hold zeros.
    """
    n = len(size)
    _, P, _, S, K, F, H = filtered
    for k in range(len(P) - 1, -1, -1):
        # Pˢ = P - P N P
        _add_congruence(n, P[k], N[k], -1.0, P_smooth[k], work)
        for m in range(S.shape[1] - 1, -1, -1):
            if math.isnan(S[k, m]):
                continue
            # D = 1 / S + Kᵀ N K
            h, NK = H[k * (len(H) > 1), m], work[0]
            D[k, m] = 1 / S[k, m]
            for i in range(n):
                NK[i] = 0.0
                for j in range(n):
                    NK[i] += N[k, i, j] * K[k, m, j]
                D[k, m] += K[k, m, i] * NK[i]
            # N = (I - K h)ᵀ N (I - K h) + hᵀ h / S = N + hᵀ (D h - (N K)ᵀ) - N K h
            for i in range(n):
                for j in range(i + 1):
                    N[k, i, j] = N[k, j, i] = N[k, i, j] + h[i] * (D[k, m] * h[j] - NK[j]) - NK[i] * h[j]
        # N = Fᵀ N' F, into the previous step
        if k:
            _add_congruence(n, F[k * (len(F) > 1)], N[k], 1.0, N[k - 1], work)


@compile_inline
def _add_congruence(n: int, A: Floats, N: Floats, sign: float, out: Floats, work: Floats) -> None:
    """Add sign · Aᵀ N A to `out`."""
    for i in range(n):
        for j in range(n):
            work[i, j] = 0.0
            for a in range(n):
                work[i, j] += A[a, i] * N[a, j]
    for i in range(n):
        for j in range(i + 1):
            total = 0.0
            for a in range(n):
                total += work[i, a] * A[a, j]
            out[i, j] = out[j, i] = out[i, j] + sign * total
