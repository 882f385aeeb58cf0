"""Tasks, metrics, groups, splits and the estimate of performance on new cases."""
