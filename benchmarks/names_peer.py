"""Time a Hugging Face token classifier for `benchmarks.names`, in an environment with PyTorch.

Takes the model name as its argument and a JSON list of sentences on stdin, and prints CPU seconds
on one thread. Batches are sorted by length. Tokenization, warm-up and decoding are not timed.
"""

import json
import sys
import time

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

BATCH_SIZE = 8


def main(model_name: str) -> None:
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForTokenClassification.from_pretrained(model_name).eval()
    sentences = sorted(json.load(sys.stdin), key=lambda text: len(tokenizer.tokenize(text)))
    batches = [
        tokenizer(sentences[start : start + BATCH_SIZE], padding=True, return_tensors="pt")
        for start in range(0, len(sentences), BATCH_SIZE)
    ]
    with torch.inference_mode():
        model(**batches[0])
        start_time = time.process_time()
        for batch in batches:
            model(**batch).logits.argmax(-1)
    print(time.process_time() - start_time)


if __name__ == "__main__":
    main(sys.argv[1])
