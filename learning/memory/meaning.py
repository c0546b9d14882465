"""Search by meaning, on a small embedding model that runs on this machine. It needs the `meaning` extra."""

from functools import cache
from pathlib import Path
from typing import Any

from hive.errors import Refusal
from hive.store import Store
from hive.words import clip
from learning.memory.notes import ALIVE
from learning.settings import Settings

try:
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer, Truncation
except ImportError as error:
    raise Refusal(
        "unavailable",
        f"Search by meaning needs {error.name}. Install Hiveswarm with its `meaning` extra, "
        "or set search_by_meaning = false under [learning] in swarm.toml.",
    ) from None

MIN_SIMILARITY = 0.2  # unrelated sentences score below this
MAX_TOKENS = 256


class Encoder:
    def __init__(self, model: str) -> None:
        tokenizer = Tokenizer.from_file(_file(model, "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=MAX_TOKENS), None
        self.tokenizer = tokenizer.compile()
        self.network = onnxruntime.InferenceSession(
            _file(model, "onnx/model.onnx"), providers=["CPUExecutionProvider"]
        )

    def encode(self, text: str) -> Any:
        """A unit vector: the mean over the text's tokens."""
        tokens = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": 0 * tokens}
        inputs = {each.name: given[each.name] for each in self.network.get_inputs()}
        states = self.network.run(None, inputs)[0]
        mean = states[0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).astype(np.float32)


def _file(model: str, name: str) -> str:
    """A file of the model: from its folder, from the hub's cache, or else from the hub."""
    if Path(model).is_dir():
        return str(Path(model, name))

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else str(hf_hub_download(model, name))


@cache
def _encoder(model: str) -> Encoder:
    try:
        return Encoder(model)
    except Exception as error:  # the hub, the tokenizer and the runtime share no narrower class
        raise Refusal(
            "unavailable",
            f"The embedding model {model} could not be loaded ({clip(str(error), 200)}). Check the network, "
            "or set embedding_model under [learning] to a folder with tokenizer.json and onnx/model.onnx.",
        ) from None


def by_meaning(store: Store, settings: Settings, text: str, limit: int) -> dict[int, float]:
    """The closest memories by number, with their cosine similarity. Vectors are made once, and stay local."""
    folder = store.repo.root / Path(settings.embedding_model).expanduser()
    model = str(folder) if folder.is_dir() else settings.embedding_model
    rows = store.db.execute(
        "SELECT number, m.id, iif(vector IS NULL, content, ''), vector FROM learning_memories m"
        f" LEFT JOIN learning_memory_vectors v ON v.id = m.id AND model = ? WHERE {ALIVE}",
        (model,),
    ).fetchall()
    if not rows:
        return {}
    encoder = _encoder(model)
    made = {name: encoder.encode(content).tobytes() for _, name, content, vector in rows if vector is None}
    if made:
        with store.transaction():
            insert = "REPLACE INTO learning_memory_vectors VALUES (?, ?, ?)"
            store.db.executemany(insert, ((model, *pair) for pair in made.items()))
    vectors = np.frombuffer(b"".join(vector or made[name] for _, name, _, vector in rows), dtype=np.float32)
    scores = vectors.reshape(len(rows), -1) @ encoder.encode(text)
    return {
        rows[at][0]: float(scores[at]) for at in np.argsort(-scores)[:limit] if scores[at] >= MIN_SIMILARITY
    }
