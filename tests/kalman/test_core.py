"""The core against filterpy, and against the least-squares problem that a smoother solves."""

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, KalmanFilter
from numpy.testing import assert_allclose

from kalmantrack import kalman

STEP_COUNT = 25
SIZES = [(1, 1), (2, 3), (3, 2), (6, 4)]


def make_system(n, m, seed):
    """Return the arguments of `kalman.filter` for a random system with n states and m measurements."""
    rng = np.random.default_rng(seed)

    def draw_covariances(size):
        root = rng.normal(size=(STEP_COUNT, size, size))
        return root @ root.transpose(0, 2, 1) + 0.1 * np.eye(size)

    return {
        "x": rng.normal(size=n),
        "P": draw_covariances(n)[0],
        "F": rng.normal(size=(STEP_COUNT, n, n)) / np.sqrt(n),
        "B": rng.normal(size=(STEP_COUNT, n, 2)),
        "u": rng.normal(size=(STEP_COUNT, 2)),
        "Q": draw_covariances(n),
        "z": rng.normal(size=(STEP_COUNT, m)),
        "H": rng.normal(size=(STEP_COUNT, m, n)),
        "R": draw_covariances(m),
    }


def solve_least_squares(x, P, F, B, u, Q, z, H, R):
    """Return every state and covariance, from the normal equations of the prior, motion and measurements."""
    n = len(x)
    selector = np.eye((STEP_COUNT + 1) * n).reshape(STEP_COUNT + 1, n, -1)
    equations = [(selector[0], x, P)]
    for k in range(STEP_COUNT):
        is_observed = ~np.isnan(z[k])
        equations.append((selector[k + 1] - F[k] @ selector[k], B[k] @ u[k], Q[k]))
        equations.append(
            (H[k][is_observed] @ selector[k + 1], z[k][is_observed], R[k][np.ix_(is_observed, is_observed)])
        )
    covariance = np.linalg.inv(sum(A.T @ np.linalg.inv(C) @ A for A, _, C in equations))
    mean = covariance @ sum(A.T @ np.linalg.inv(C) @ b for A, b, C in equations)
    return selector[1:] @ mean, selector[1:] @ covariance @ selector[1:].transpose(0, 2, 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "m"), SIZES)
def test_filter_matches_filterpy(n, m, seed):
    system = make_system(n, m, seed)
    system["z"][[3, 4, 11]] = np.nan
    filtered = kalman.filter(**system)
    oracle = KalmanFilter(n, m, 2)
    oracle.x, oracle.P = system["x"], system["P"]
    for k, z in enumerate(system["z"]):
        oracle.predict(system["u"][k], system["B"][k], system["F"][k], system["Q"][k])
        oracle.update(None if np.isnan(z[0]) else z, system["R"][k], system["H"][k])
        assert_allclose(filtered.x[k], oracle.x, rtol=0, atol=1e-9)
        assert_allclose(filtered.P[k], oracle.P, rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "m"), SIZES)
def test_smoother_matches_least_squares(n, m, seed):
    system = make_system(n, m, seed)
    system["z"][np.random.default_rng(seed).random(system["z"].shape) < 0.3] = np.nan
    smoothed = kalman.smooth(kalman.filter(**system))
    x, P = solve_least_squares(**system)
    assert_allclose(smoothed.x, x, rtol=0, atol=1e-9)
    assert_allclose(smoothed.P, P, rtol=0, atol=1e-9)


def test_complex_measurements_are_two_independent_axes():
    east, north = make_system(3, 2, 0), make_system(3, 2, 1)
    north = east | {name: north[name] for name in ("x", "u", "z")}
    both = east | {name: east[name] + 1j * north[name] for name in ("x", "u", "z")}
    expected = solve_least_squares(**east)[0] + 1j * solve_least_squares(**north)[0]
    assert_allclose(kalman.smooth_means(kalman.filter(**both)).x, expected, rtol=0, atol=1e-9)


def test_smoother_gives_process_noise_and_leave_one_out_residuals():
    system = make_system(3, 1, seed=5)
    smoothed = kalman.smooth(kalman.filter(**system))
    x, _ = solve_least_squares(**system)
    assert_allclose(
        system["Q"][9] @ smoothed.r[9], x[9] - system["F"][9] @ x[8] - system["B"][9] @ system["u"][9]
    )
    z = system["z"][9, 0]
    system["z"][9] = np.nan
    assert_allclose(smoothed.u[9] / smoothed.D[9], z - system["H"][9] @ solve_least_squares(**system)[0][9])


def test_linearized_update_matches_filterpy_ekf():
    x, P = np.array([3.0, 4.0]), np.array([[2.0, 0.5], [0.5, 1.0]])
    oracle = ExtendedKalmanFilter(2, 1)
    oracle.x, oracle.P = x.copy(), P.copy()
    oracle.update(np.array([6.0]), lambda x: x[None] / np.hypot(*x), lambda x: np.hypot(*x), R=0.5)
    x, P = kalman.update(x, P, 6.0, H=[[0.6, 0.8]], R=[[0.5]], hx=5.0)
    assert_allclose(x, oracle.x)
    assert_allclose(P, oracle.P)


def test_precise_measurement_of_a_diffuse_state_keeps_its_variance():
    # P - K H P rounds to zero here.
    _, P = kalman.update([0.0], [[1e12]], 1.0, H=[[1.0]], R=[[1e-8]])
    assert_allclose(P, [[1e-8]], rtol=1e-6)


@pytest.mark.parametrize(
    "invalid_matrix", [{"F": np.eye(3)}, {"Q": 0.5}, {"H": np.ones((2, 2))}, {"Q": np.ones(2)}]
)
def test_matrix_of_the_wrong_shape_is_rejected(invalid_matrix):
    matrices = {"F": np.eye(2), "Q": np.eye(2), "H": [[1, 0]], "R": [[1]]} | invalid_matrix
    with pytest.raises(ValueError, match="shape"):
        kalman.filter([0, 0], np.eye(2), z=np.ones((5, 1)), **matrices)
