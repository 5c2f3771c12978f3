"""HybridRecommender: one file a signal, and the hold-out that their weights are learned on."""
