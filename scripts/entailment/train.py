"""Trains an adapter of the local judge: ``python -m scripts.entailment.train english|multilingual OUT``.

Low-rank changes to the upper layers teach the published model to read a consultation and a clinician's note.
It takes one core about half an hour.
Every eighth written passage is kept out, and the last line printed says how the model does on those.
"""

import random
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification

from overread.search.embedding import model_folder
from overread.settings.documents import ENTAILMENT_MODELS
from scripts.entailment.pairs import Pair, made, varied, written

RANK, FIRST_LAYER, BATCH, RATE, SMOOTHING = 8, 4, 16, 6e-4, 0.05
MIXES = {"english": {"en": (1200, 2)}, "multilingual": {"en": (600, 0), "cs": (800, 2)}}
"""For each language, how many pairs are made of phrases, and how often the written ones are varied."""


class LowRank(torch.nn.Module):
    def __init__(self, base: Any) -> None:
        super().__init__()
        self.base = base.bfloat16()
        self.down = torch.nn.Parameter(torch.randn(RANK, base.in_features) / base.in_features**0.5)
        self.up = torch.nn.Parameter(torch.zeros(base.out_features, RANK))

    def forward(self, value: Any) -> Any:
        return self.base(value) + value @ self.down.T @ self.up.T


def main(kind: str, out: str) -> None:
    rng = random.Random(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    folder = model_folder(ENTAILMENT_MODELS[kind])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(pad_to_multiple_of=8)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    model.eval().requires_grad_(False)
    adapted = _adapt(model)

    def batches(pairs: Sequence[Pair]) -> list[Sequence[Pair]]:
        by_length = sorted(pairs, key=lambda p: len(tokenizer.encode(p.premise, p.claim)) + 8 * rng.random())
        return [by_length[at : at + BATCH] for at in range(0, len(by_length), BATCH)]

    def read(batch: Sequence[Pair]) -> tuple[Any, Any]:
        encoded = tokenizer.encode_batch([(pair.premise, pair.claim) for pair in batch])
        ids, mask = torch.tensor([e.ids for e in encoded]), torch.tensor([e.attention_mask for e in encoded])
        with torch.autocast("cpu", torch.bfloat16):
            return model(ids, mask).logits.float(), torch.tensor([pair.label for pair in batch])

    def accuracy(pairs: Sequence[Pair]) -> str:
        with torch.no_grad():
            right = sum(
                int((logits.argmax(1) == labels).sum()) for logits, labels in map(read, batches(pairs))
            )
        return f"{right} of {len(pairs)} pairs that were kept out are right"

    training, kept_out = [], []
    for language, (count, variations) in MIXES[kind].items():
        passages = written(language)
        kept_out += chain(*passages[7::8])
        del passages[7::8]
        training += chain(made(language, count, rng), *passages)
        training += chain(*(varied(passages, rng) for _ in range(variations)))
    print("before:", accuracy(kept_out), flush=True)
    steps = batches(training)
    rng.shuffle(steps)
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learned, RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / 15, 1 - n / len(steps)))
    for number, batch in enumerate(steps):
        loss = torch.nn.functional.cross_entropy(*read(batch), label_smoothing=SMOOTHING)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learned, 1.0)
        optimiser.step()
        schedule.step()
        if number % 20 == 0:
            print(f"step {number} of {len(steps)}: loss {loss.item():.2f}", flush=True)
    weights = {
        f"{name}.weight.{part}": getattr(module, part).detach().half()
        for name, module in adapted.items()
        for part in ("up", "down")
    }
    save_file(weights, out)
    print("after:", accuracy(kept_out))


def _adapt(model: Any) -> dict[str, LowRank]:
    adapted = {}
    for name, module in list(model.deberta.named_modules()):
        if isinstance(module, torch.nn.Linear):
            if int(name.split(".")[2]) < FIRST_LAYER:
                module.bfloat16()
            else:
                model.deberta.set_submodule(name, adapted.setdefault(name, LowRank(module)))
    return adapted


if __name__ == "__main__":
    main(*sys.argv[1:])
