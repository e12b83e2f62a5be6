"""What people read and view: the terminal summary, the static figure, the HTML report and the overview."""
