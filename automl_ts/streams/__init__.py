"""Continuous logs: rows become windows, and the windows' answers become rows and segments."""
