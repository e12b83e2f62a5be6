"""Laps of a standard 400 m running track, and a lane as a measurement of position."""
