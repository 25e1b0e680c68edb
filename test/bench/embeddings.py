"""Sentence embeddings from public models, without a deep-learning framework to install."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tqdm import tqdm

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]

BATCH_TOKENS = 1024


def embed(repository: str, texts: Sequence[str], model: Callable[[Tokens], Floats]) -> Floats:
    """Mean-pools and normalises. A batch holds texts of one length, so it needs no padding."""
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
    tokens = [tokenizer.encode(text, padding=None).ids for text in texts]
    order = sorted(range(len(texts)), key=lambda i: len(tokens[i]))
    pooled = []
    with tqdm(total=sum(map(len, tokens)), desc=repository, unit="token", mininterval=5) as bar:
        for length, group in groupby(order, key=lambda i: len(tokens[i])):
            same = np.array([tokens[i] for i in group])
            for batch in np.array_split(same, -(-same.size // BATCH_TOKENS)):
                pooled.append(model(batch).mean(axis=1))
                bar.update(len(batch) * length)
    rows: Floats = np.vstack(pooled)[np.argsort(order)]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def minilm(texts: Sequence[str]) -> Floats:
    repository = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers' model
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hf_hub_download(repository, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(weights, options)

    def model(ids: Tokens) -> Floats:
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return np.asarray(session.run(None, inputs)[0])

    return embed(repository, texts, model)


class MPNet:
    """The encoder's forward pass over its published weights, with GELU in its tanh form."""

    LAYERS = HEADS = 12

    def __init__(self, repository: str) -> None:
        self.weights: dict[str, Floats] = load_file(
            hf_hub_download(repository, "model.safetensors")
        )

    def linear(self, x: Floats, name: str) -> Floats:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def normalise(self, x: Floats, name: str) -> Floats:
        x = x - x.mean(axis=1, keepdims=True)
        x /= np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def position_bias(self, length: int) -> Floats:
        """Sixteen buckets a direction: exact up to 8 apart, then logarithmic up to 128."""
        offset = np.arange(length)[None, :] - np.arange(length)[:, None]
        apart = np.abs(offset)
        far = np.minimum(8 + (2 * np.log2(np.maximum(apart, 8) / 8)).astype(int), 15)
        bucket = 16 * (offset > 0) + np.where(apart < 8, apart, far)
        return self.weights["encoder.relative_attention_bias.weight"][bucket].transpose(2, 0, 1)

    def attend(self, x: Floats, name: str, bias: Floats) -> Floats:
        shape = (-1, bias.shape[1], self.HEADS, x.shape[1] // self.HEADS)
        q, k, v = (self.linear(x, f"{name}.{p}").reshape(shape).swapaxes(1, 2) for p in "qkv")
        scores = q @ k.swapaxes(2, 3) / shape[3] ** 0.5 + bias
        shares = np.exp(scores - scores.max(axis=3, keepdims=True))
        shares /= shares.sum(axis=3, keepdims=True)
        return self.linear((shares @ v).swapaxes(1, 2).reshape(x.shape), f"{name}.o")

    def __call__(self, ids: Tokens) -> Floats:
        count, length = ids.shape
        positions = self.weights["embeddings.position_embeddings.weight"][2 : length + 2]
        x = self.weights["embeddings.word_embeddings.weight"][ids] + positions
        x = self.normalise(x.reshape(count * length, -1), "embeddings")
        bias = self.position_bias(length)
        for number in range(self.LAYERS):
            layer = f"encoder.layer.{number}"
            attended = self.attend(x, f"{layer}.attention.attn", bias)
            x = self.normalise(x + attended, f"{layer}.attention")
            wide = self.linear(x, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978845608 + 0.0356774081 * wide * wide))
            x = self.normalise(x + self.linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x.reshape(count, length, -1)


def mpnet(texts: Sequence[str]) -> Floats:
    repository = "sentence-transformers/all-mpnet-base-v2"
    return embed(repository, texts, MPNet(repository))
