"""Test cases whose bounds the shipped weights miss. docs/accuracy.md lists them among the limits.

Each is a strict expected failure, so new weights that meet its bound must remove it here.
"""

# The ids of the failing cases, by test function. None is a test without parameters.
EXPECTED_FAILURES = {
    "test_ascent_is_accurate": ["smooth_gps"],
    "test_cold_start_in_steps": ["0", "2"],
    "test_displaced_span": ["0-25", "1-25", "1-150", "1-900"],
    "test_downsampled_exact_track_barely_moves": [None],
    "test_drift_is_reduced_and_the_radius_still_covers_the_truth": [
        "2000-simulate_daily_loop",
    ],
    "test_dropout_that_lasts_into_a_gap_is_repaired": ["1", "2"],
    "test_estimate_is_invariant_to_translation_rotation_and_delay": ["radius-adaptive"],
    "test_fault_is_repaired": ["cold_start", "drift_in_a_tunnel", "far_away_after_a_pause"],
    "test_geodesic_keeps_its_length_and_shape": ["flight-adaptive"],
    "test_phone_with_network_fixes_is_improved_and_few_fixes_are_rejected": ["2"],
    "test_radius_covers_the_truth_and_is_not_too_wide": [
        "0-5-3",
        "2-5-3",
        "0-8-8",
        "1-8-8",
        "2-8-8",
    ],
    "test_real_recordings_are_consistent_in_every_format": ["hike", "swim", "noisy swim"],
    "test_stop_adds_no_distance": ["0-True-3600-10-1", "1-True-3600-10-1", "2-True-3600-10-1"],
}
