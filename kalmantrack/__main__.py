"""`python -m kalmantrack`."""

from kalmantrack.cli import main

if __name__ == "__main__":
    main()
