"""Continue a prompt with GPT-2's published weights, through `rltk.sequences.decode`.

    pip install huggingface-hub safetensors tokenizers
    python examples/gpt2.py "The meaning of life is" --temperature=0.8 --top_k=40

The model is that of Radford et al. (2019); distilgpt2 is Hugging Face's distillation of it.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

import rltk


class GPT2:
    """A `TokenModel`. Its cache has keys and values `[B, heads, time, size]` by layer."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text("utf-8"))
        arrays = load_file(folder / "model.safetensors")
        # Fed when they are initialised, since a graph cannot hold constants past 2 GiB.
        self.feeds, self._weights = {}, {}
        for name, array in arrays.items():
            start = tf.placeholder(tf.float32, array.shape)
            self.feeds[start] = array
            self._weights[name.removeprefix("transformer.")] = tf.Variable(start, use_resource=True)

    def __call__(self, tokens: tf.Tensor, cache: Any) -> tuple[tf.Tensor, Any]:
        start = 0 if cache is None else tf.shape(cache[0][0])[-2]
        places = start + tf.range(tf.shape(tokens)[1])
        words = self._weights["wte.weight"]
        # Reading the table whole lets the lookup and the last layer share it without a copy.
        table = words.value()
        x = tf.gather(table, tokens) + tf.gather(self._weights["wpe.weight"], places)
        entries = []
        for layer in range(self.config["n_layer"]):
            past = None if cache is None else cache[layer]
            mixed, entry = self._attend(self._norm(x, f"h.{layer}.ln_1"), layer, places, past)
            entries.append(entry)
            x += mixed
            hidden = self._linear(self._norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            x += self._linear(tf.compat.v2.nn.gelu(hidden, True), f"h.{layer}.mlp.c_proj")
        # Decoding reads only the last position.
        logits = tf.matmul(self._norm(x[:, -1], "ln_f"), table, transpose_b=True)
        return logits[:, None], tuple(entries)

    def _attend(self, x: tf.Tensor, layer: int, places: tf.Tensor, past: Any) -> tuple[Any, Any]:
        heads, width = self.config["n_head"], self.config["n_embd"]
        batch, steps = rltk.graph.best_effort_shape(x, 3)[:2]
        parts = self._linear(x, f"h.{layer}.attn.c_attn")
        parts = tf.reshape(parts, [batch, steps, 3, heads, width // heads])
        query, keys, values = tf.unstack(tf.transpose(parts, [2, 0, 3, 1, 4]))
        entry = keys, values
        if past is not None:
            keys, values = (tf.concat(pair, -2) for pair in zip(past, entry, strict=True))
        scores = tf.matmul(query, keys, transpose_b=True) * (width // heads) ** -0.5
        scores = tf.where_v2(tf.range(places[-1] + 1) > places[:, None], -np.inf, scores)
        mixed = tf.transpose(tf.nn.softmax(scores) @ values, [0, 2, 1, 3])
        mixed = tf.reshape(mixed, [batch, steps, width])
        return self._linear(mixed, f"h.{layer}.attn.c_proj"), entry

    def _linear(self, x: tf.Tensor, name: str) -> tf.Tensor:
        return x @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        x *= tf.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + self.config["layer_norm_epsilon"])
        return x * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def fetch(model: str) -> Path:
    """The folder of a model on Hugging Face, or `model` if that is a folder."""
    if Path(model).is_dir():
        return Path(model)
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(model, allow_patterns=files))


def make_generator(
    folder: Path, length: int, threads: int = 0, **options: Any
) -> Callable[[list[int]], list[int]]:
    """A function from a prompt's tokens to the `length` that follow. `options` are `decode`'s."""
    with tf.Graph().as_default():
        model, prompt = GPT2(folder), tf.placeholder(tf.int32, [1, None])
        drawn = rltk.sequences.decode(model, length, prompt=prompt, cache_axis=-2, **options)
        session = rltk.training.open_session(threads)
        session.run(tf.global_variables_initializer(), model.feeds)

    def generate(tokens: list[int]) -> list[int]:
        if not 0 < len(tokens) <= (room := model.config["n_positions"] - length):
            raise ValueError(f"the prompt has {len(tokens)} tokens, and needs from 1 to {room}")
        return session.run(drawn.tokens, {prompt: [tokens]})[0, len(tokens) :].tolist()

    return generate


if __name__ == "__main__":
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description="Continue a prompt with GPT-2.")
    parser.add_argument("prompt")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name, or a folder")
    parser.add_argument("--length", type=int, default=40)
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--top_k", type=int)
    parser.add_argument("--top_p", type=float)
    flags = vars(parser.parse_args())
    text, folder = flags.pop("prompt"), fetch(flags.pop("model"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    # From version 1 of the library, only a compiled tokenizer encodes.
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    try:
        print(text + tokenizer.decode(make_generator(folder, **flags)(tokenizer.encode(text).ids)))
    except ValueError as error:
        parser.error(str(error))
