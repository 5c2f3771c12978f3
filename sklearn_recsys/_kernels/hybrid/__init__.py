"""The hybrid's compiled loops: from a user's items to scores, best items and reasons.

A score is a weighted sum of features, which come in this order:

- for each *path*, s and √s, where s is a profile of the user's items times one or two sparse
  matrices;
- for each *dot*, a product of one of the user's vectors with the item's;
- the item's biases;
- for one of the user's own items, the features of that pair.
"""
