"""Comparing models on a data set or a clip: the scores, and the files that report them."""
