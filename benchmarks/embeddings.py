"""Sentence embeddings of texts. They need the `embeddings` extra."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from joblib import Memory
from sklearn.preprocessing import normalize

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 128
BATCH_TOKENS = 512


def cached_embed(texts):
    """Embedding takes minutes, so later runs read its result from the user's cache."""
    memory = Memory(Path.home() / ".cache" / "sklearn-recsys-benchmarks", verbose=0)
    return memory.cache(embed)(texts, MODEL, MAX_TOKENS)


def embed(texts, model, max_tokens):
    """The mean of each text's token vectors, scaled to unit length."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=max_tokens)
    encode = tokenizer.compile().encode
    session = InferenceSession(hf_hub_download(model, "onnx/model.onnx"))

    # A batch of texts of one length needs no padding.
    tokens, by_length = [encode(text).ids for text in texts], defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    means = {}
    for length, rows in by_length.items():
        size = max(BATCH_TOKENS // length, 1)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            means.update(zip(batch, session.run(None, inputs)[0].mean(axis=1), strict=True))
    return normalize([means[row] for row in range(len(texts))])
