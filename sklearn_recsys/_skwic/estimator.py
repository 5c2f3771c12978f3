"""Soft clusters of documents, each with its own keyword weights."""

import copy
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.params import check_choice, check_flag, check_number
from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .._utils.typing import FeaturesLike, Matrix, Seed
from .checks import warn_about_fit
from .documents import Corpus, scale_terms, term_scales, unit_rows
from .iteration import Hyperparameters, distances_to, partition, solve_on_used_terms


class Assignment(NamedTuple):
    distances: np.ndarray
    membership: np.ndarray
    labels: np.ndarray


class FuzzySKWIC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Fuzzy clustering of documents in which each cluster learns a weight for every term.

    This is Frigui and Nasraoui's simultaneous keyword identification and clustering. For
    documents x_j and centres c_i of unit length over n terms, it updates in turn the weights
    v_ik (summing to 1 over terms), the memberships u_ij (summing to 1 over clusters) and the
    centres in::

        J = Σ_ij u_ij^m D_ij + Σ_i τ_i Σ_k v_ik²,    D_ij = Σ_k v_ik (1/n − x_jk c_ik)

    and then sets τ_i = k_tau · Σ_j u_ij^m D_ij / Σ_k v_ik². As τ moves, J need not fall.

    The x_j are the rows of `X` after each term is multiplied by its entry in `term_scales_`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    balance : float in [0, 1] or "auto", default="auto"
        How far frequent terms are scaled down. A term whose mean magnitude over the documents is
        b gets the scale (b + mean b)^−balance, so 0 leaves `X` as it is. "auto" is 0.5, or 0 if
        `X` has a negative value and few zeros, as embeddings do.
    m : float >= 1 or "auto", default="auto"
        The fuzzifier. 1 gives crisp clusters. "auto" derives it from the starting distances,
        and is a little over 1 on text, where the textbook value 2 makes all memberships equal.
    k_tau : float > 0 or "auto", default="auto"
        Larger values keep the term weights nearer to 1/n. "auto" is ten times the bound below
        which the weights diverge. A value below that bound gets a warning.
    noise : float in (0, 1] or None, default=None
        Adds a noise cluster, with label -1, for documents whose similarity to every cluster is
        below this fraction of the median document's to its own. Start from 0.2 for texts of twenty
        words or more, and from 0.05 for titles. Similarity is here the cosine before the terms
        are scaled.
    init : {"lsa", "random", "partition"} or array of shape (n_clusters, n_features)
        The starting centres: those of k-means on a truncated SVD (the default), random
        documents, those of a random partition matrix, or the rows given, in the units of `X`.
    n_init : int, default=10
        The number of k-means runs in the "lsa" start. The other starts do not use it.
    max_iter : int, default=300
        The most iterations to run.
    tol : float, default=1e-3
        Stop when no centre moves further than this or, unless `balance` is 0, when no more than
        this share of all membership changes cluster. 0 runs every iteration.
    warm_start : bool, default=False
        Start from the centres of the previous fit, if there is one, in place of `init`.
    random_state : int, NumPy generator or None, default=None
        Seeds the start.
    verbose : bool, default=False
        Show a progress bar with the loss n·Σ_ij u_ij^m D_ij.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, of unit length and in the units of `X`.
    term_scales_ : ndarray of shape (n_features,)
        The factor of each term, learned in `fit` and applied to every later `X`.
    feature_weights_ : ndarray of shape (n_clusters, n_features)
        The term weights v. Each row sums to 1.
    membership_ : ndarray of shape (n_samples, n_clusters)
        `transform` of the training documents.
    labels_ : ndarray of shape (n_samples,)
        `predict` of the training documents.
    tau_ : ndarray of shape (n_clusters,)
        The last τ of each cluster.
    m_, k_tau_ : float
        The values used.
    cohesion_ : ndarray of shape (n_clusters,)
        The mean cosine between a cluster's members, divided by the mean cosine between all
        documents. It is 1 for a cluster of fewer than two.
    noise_magnets_ : ndarray of int
        The clusters whose members are less alike than the documents as a whole.
    n_iter_ : int
        The number of iterations since the last start.
    n_features_in_ : int
        The number of terms.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn_recsys import FuzzySKWIC
    >>> texts = ["late goal", "goal wins match", "match goal", "bank rates", "bank cuts rates",
    ...          "bank loans"]
    >>> tfidf = TfidfVectorizer()
    >>> model = FuzzySKWIC(2, random_state=0).fit(tfidf.fit_transform(texts))
    >>> sorted(model.keywords(tfidf.get_feature_names_out(), n=1)["keyword"])
    ['bank', 'goal']
    >>> model.transform(tfidf.transform(["rates", "match"])).shape
    (2, 2)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        balance: float | Literal["auto"] = "auto",
        m: float | Literal["auto"] = "auto",
        k_tau: float | Literal["auto"] = "auto",
        noise: float | None = None,
        init: Literal["lsa", "random", "partition"] | ArrayLike = "lsa",
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-3,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_clusters = n_clusters
        self.balance = balance
        self.m = m
        self.k_tau = k_tau
        self.noise = noise
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: FeaturesLike, y: object = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A document-term matrix. Only the direction of a row counts, and rows of zeros
            are left out.
        y : ignored

        Returns
        -------
        self
        """
        # On a copy, so that a failed fit leaves the model as it was.
        draft = copy.copy(self)
        draft._fit(X)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: FeaturesLike) -> None:
        check_flag("warm_start", self.warm_start)
        warm = self.warm_start and hasattr(self, "cluster_centers_")
        X = self._validate(X, reset=not warm)
        params = self._check_params(X.shape[1], warm)
        rows, nonzero = unit_rows(X)
        if nonzero.sum() < self.n_clusters:
            raise ValueError(
                f"n_samples={nonzero.sum()} (not counting rows of zeros) is fewer than "
                f"n_clusters={self.n_clusters}. Lower n_clusters or give more documents."
            )
        seed = self.random_state
        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**31))
        rows = rows if nonzero.all() else rows[nonzero]
        self.term_scales_ = term_scales(rows, params.balance)
        with Threads(self.n_jobs) as threads:
            corpus = Corpus(rows, self.term_scales_, threads)
            solution = solve_on_used_terms(corpus, params, check_random_state(seed))

        self.cluster_centers_ = np.ascontiguousarray(solution.centers)
        self.feature_weights_ = np.ascontiguousarray(solution.weights)
        self.tau_ = solution.tau
        self.m_ = solution.m
        self.k_tau_ = solution.k_tau
        self.cohesion_ = solution.cohesion
        self.noise_magnets_ = solution.magnets
        self.n_iter_ = solution.n_iter
        self._noise_distance = solution.noise_distance
        _, self.membership_, self.labels_ = self._assign(X)
        warn_about_fit(solution, params)

    def predict(self, X: FeaturesLike) -> np.ndarray:
        """Return the nearest cluster of each row, or -1 if that is the noise cluster.

        A row of zeros, as of a text with no known word, is near to none and gets -1 too.
        """
        check_is_fitted(self)
        return self._assign(self._validate(X)).labels

    def transform(self, X: FeaturesLike) -> np.ndarray:
        """Return the memberships, of shape (n_samples, n_clusters).

        A row sums to 1, less the noise cluster's share. A row of zeros gets 1/n_clusters each.
        """
        check_is_fitted(self)
        return self._assign(self._validate(X)).membership

    def distances(self, X: FeaturesLike) -> np.ndarray:
        """Return n·D, of shape (n_samples, n_clusters): 1 − cosine, if terms count equally."""
        check_is_fitted(self)
        return self._assign(self._validate(X)).distances

    def score(self, X: FeaturesLike, y: object = None) -> float:
        """Return minus the sum of each row's smallest entry in `distances`.

        It favours more clusters and a smaller `k_tau` whatever the data, so search over
        parameters with labels or with a downstream score.
        """
        return -float(self.distances(X).min(axis=1).sum())

    def keywords(self, feature_names: ArrayLike, n: int = 10) -> pd.DataFrame:
        """Return the terms that set each cluster apart from the others.

        Parameters
        ----------
        feature_names : array-like of shape (n_features,)
            The terms in column order, as from a vectorizer's `get_feature_names_out()`.
        n : int, default=10
            The most keywords for one cluster.

        Returns
        -------
        DataFrame
            Columns `cluster`, `keyword`, `weight` and `rank` (from 1). The weight is the term's
            value in this cluster's centre less its largest value in another. Only terms of
            positive weight are listed.
        """
        check_is_fitted(self)
        check_number("n", n, minimum=1, integer=True)
        centers = self.cluster_centers_
        names = np.asarray(feature_names, dtype=object)
        if names.shape != centers.shape[1:]:
            got = f"shape {names.shape}" if names.ndim else f"a {type(feature_names).__name__}"
            raise ValueError(
                f"feature_names must list the {centers.shape[1]} terms in column order; got "
                f"{got}. Pass the vectorizer's get_feature_names_out()."
            )
        # Only the cluster that leads on a term has a positive contrast: its lead over the next.
        leader = centers.argmax(axis=0)
        runner_up = np.partition(centers, -2, axis=0)[-2] if len(centers) > 1 else 0
        contrast = centers.max(axis=0) - runner_up
        order = np.lexsort((-contrast, leader))
        order = order[contrast[order] > 0]
        frame = pd.DataFrame(
            {"cluster": leader[order], "keyword": names[order], "weight": contrast[order]}
        )
        frame["rank"] = frame.groupby("cluster").cumcount() + 1
        return frame[frame["rank"] <= n].reset_index(drop=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _get_state(self) -> dict[str, object]:
        return {"noise_distance": self._noise_distance}

    def _set_state(self, state: State) -> None:
        n_terms, *_ = map(state.number, ["n_features_in_", "m_", "k_tau_"])
        n_clusters = len(state.array("cluster_centers_", None, int(n_terms)))
        state.array("feature_weights_", n_clusters, int(n_terms))
        scales = state.array("term_scales_", int(n_terms))
        state.require((scales > 0).all(), "term_scales_", "is not positive")
        state.array("labels_", len(state.array("membership_", None, n_clusters)), dtypes=INTEGERS)
        self._noise_distance = state["noise_distance"] and state.number("noise_distance")

    def _validate(self, X: FeaturesLike, reset: bool = False) -> Matrix:
        try:
            return validate_data(
                self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=reset
            )
        except ValueError as error:
            if "could not convert string" not in str(error):
                raise
            raise ValueError(
                "X must be a document-term matrix of numbers; got text. Vectorize it first, "
                "as in make_pipeline(TfidfVectorizer(), FuzzySKWIC())."
            ) from error

    def _check_params(self, n_terms: int, warm: bool) -> Hyperparameters:
        check_number("n_clusters", self.n_clusters, minimum=1, integer=True)
        check_number("balance", self.balance, maximum=1, also=["auto"])
        check_number("m", self.m, minimum=1, also=["auto"])
        check_number("k_tau", self.k_tau, strict=True, maximum=1e30, also=["auto"])
        check_number("noise", self.noise, strict=True, maximum=1, also=[None])
        check_number("n_init", self.n_init, minimum=1, integer=True)
        check_number("max_iter", self.max_iter, minimum=1, integer=True)
        check_number("tol", self.tol)
        return Hyperparameters(
            n_clusters=self.n_clusters,
            balance=None if self.balance == "auto" else float(self.balance),
            m=None if self.m == "auto" else float(self.m),
            k_tau=None if self.k_tau == "auto" else float(self.k_tau),
            noise=None if self.noise is None else float(self.noise),
            init=self._start(n_terms, warm),
            n_init=self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            verbose=self.verbose,
        )

    def _start(self, n_terms: int, warm: bool) -> str | np.ndarray:
        if warm:
            if len(self.cluster_centers_) != self.n_clusters:
                raise ValueError(
                    f"warm_start=True cannot go from {len(self.cluster_centers_)} clusters to "
                    f"n_clusters={self.n_clusters}. Set warm_start=False."
                )
            return self.cluster_centers_
        if not hasattr(self.init, "__len__") or isinstance(self.init, str):
            check_choice("init", self.init, ["lsa", "random", "partition"])
            return str(self.init)
        given = check_array(self.init, accept_sparse="csr", ensure_2d=False, input_name="init")
        if given.shape != (self.n_clusters, n_terms):
            raise ValueError(
                f"init must have shape (n_clusters, n_features) = ({self.n_clusters}, {n_terms}); "
                f"got {given.shape}."
            )
        centers, nonzero = unit_rows(given if isinstance(given, np.ndarray) else given.toarray())
        if not nonzero.all():
            raise ValueError(
                f"Row {nonzero.argmin()} of init is all zeros. Give each centre a non-zero term."
            )
        return centers

    def _assign(self, X: Matrix) -> Assignment:
        rows, nonzero = unit_rows(X)
        centers = scale_terms(self.cluster_centers_, self.term_scales_)
        with Threads(self.n_jobs) as threads:
            corpus = Corpus(rows, self.term_scales_, threads)
            distances = distances_to(corpus.scaled, centers, self.feature_weights_)
            membership, labels = partition(
                corpus, centers, distances, self.m_, self._noise_distance
            )
        membership[~nonzero], labels[~nonzero] = 1 / membership.shape[1], -1
        return Assignment(distances, membership.astype(X.dtype), labels)
