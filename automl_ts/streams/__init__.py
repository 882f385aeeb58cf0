"""Continuous logs: cuts them into windows for the search, and slides the model along new ones.

`sample` and `splits` turn a labelled log into an ordinary problem. `training` turns the model of
its windows into a `model.LogModel`, which gives `answers` for a whole log, or for a live `feed`.
Nothing below this package knows about logs.
"""
