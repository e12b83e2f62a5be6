"""What the simulations of the adaptive model's tests share."""

from benchmarks.simulation import simulate_drift, simulate_jitter

ROW_COUNT = 1200


def simulate_watch_error(rng, row_count=ROW_COUNT):
    return simulate_drift(rng, row_count, 1.5) + simulate_jitter(rng, row_count, 0.2)


def get_statuses(result):
    return result.points["status"].to_numpy()
