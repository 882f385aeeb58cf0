"""Roles from a table's structure, with names as supporting evidence.

`layout` forms the readings that are possible, and takes the one that survives its checks. `targets`
then finds the label and the groups among the columns, and the parts of names, that describe cases.
"""
