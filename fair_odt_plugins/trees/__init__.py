"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""
