"""A natural-language-inference model as a judge of faithfulness."""

import os
from functools import cache

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "cross-encoder/nli-deberta-v3-small"

# bfloat16 is three times as fast on a CPU that has it, and slower on one that does not.
DTYPE = os.environ.get("NLI_DTYPE", "float32")
# The story sets this, to change the judge behind Kijun's back as a provider or a library might.
MAX_TOKENS = int(os.environ.get("NLI_MAX_TOKENS", 512))


@cache
def _loaded():
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=DTYPE).eval()
    return AutoTokenizer.from_pretrained(MODEL), model


def entailment(context: str, output: str) -> float:
    """The probability that the context entails the output."""
    tokenizer, model = _loaded()
    pair = tokenizer(context, output, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
    with torch.inference_mode():
        chances = model(**pair).logits[0].float().softmax(0)
    return chances[model.config.label2id["entailment"]].item()
