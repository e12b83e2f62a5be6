"""The tuning constants of the reference correction. A knot is a sample every `KNOT_SPACING_M` of a track."""

KNOT_SPACING_M = 10.0  # also the spacing of a reference's vertices

# The error of a reference
ROUTE_ERROR_M = 2.5  # of a planned route
CHORD_ERROR_FRACTION = 0.1  # between two vertices, as a fraction of their distance
LINE_ERROR_M = 0.74  # the true distance between two passes along one path
ELEVATION_ERROR_M = 0.7  # of the references' barometric elevations

# Which references a track follows
SEARCH_RADIUS_SIGMAS = 2.2
MAX_SEARCH_RADIUS_M = 600.0
MIN_ALIGNMENT = 0.83  # the cosine between the two directions
MIN_RUN_LENGTH_M = 22.0  # a run of matches must be this long
MAX_SKIPPED_KNOTS = 2  # within a run

# The drift measurement
SAME_DAY_CORRELATION = 0.6  # between the errors of passes on one day
STUDENT_T_DEGREES = 2.4  # of a reference's error
DRIFT_TIME_CONSTANT_S = 23.0  # of both errors
OBSERVABLE_ERROR_FRACTION = 0.7  # of the predicted reduction of the error, which real tracks achieve
WHITE_NOISE_FRACTION = 0.63  # of both errors, which is independent between knots

# What a correction may do to the track's shape
LANE_WINDOW_S = 300.0  # over which an offset to one side is averaged,
LANE_SIGMAS = 2.0  # and in which it is drift up to this multiple of what drift would leave
STRETCH_WINDOW_M = 500.0  # over which the length changes by at most
MAX_STRETCH = 0.01  # this fraction,
FREE_STRETCH_ERROR_M = 40.0  # plus the square of the position error in units of this

# Outages
MIN_OUTAGE_S = 8.0  # a shorter one is interpolated well enough without a reference
OUTAGE_SEARCH_KNOTS = 6  # on each side of an outage, for references that enter and leave it
MAX_BRIDGE_ERROR_M = 25.0  # of a reference that may bridge an outage
MAX_BRIDGE_LOG_RATIO = 0.25  # between its length and the expected one
SPEED_WINDOW_S = 60.0  # on each side of an outage, for the expected length
