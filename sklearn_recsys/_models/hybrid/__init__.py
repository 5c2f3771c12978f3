"""HybridRecommender. Read history, score/terms, signals/base, score/plan and fit/steps.

An *event* is a user's rows of one item, time and type. A *pair* is a user and an item, and a *step*
is a user's events of one time. An *own* item is in the user's history, and any other is *new* to
them. A *profile* weights a user's own items, and sums to 1.

A *signal* has *terms*. A term gives one *feature*, or two if it is a `Path`. Each feature has one
weight for new items and one for own ones, and the score is the weighted sum.
"""
