"""The search for a root of a user's equations, for every data set of a batch at once.

Parameters are (p, k) for k data sets, and matrices (p, p, k): a long last axis is fast.
"""
