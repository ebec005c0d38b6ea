"""Boolean, fuzzy and evidential decisions among 100 document types.

    python -m benchmarks.evidence

Each type has 5 of 30 characteristics. A characteristic scores about 0.85 where it is present, and
0.15 where it is absent or hidden, as under a sticker.
"""

import time
from random import Random

from models.document_types.decision import decide_document_type
from models.document_types.schema import DocumentTypes

TYPE_COUNT, CHARACTERISTIC_COUNT, CHARACTERISTICS_PER_TYPE, DOCUMENT_COUNT = 100, 30, 5, 300
CONDITIONS = ((0.1, 0.0), (0.25, 0.0), (0.1, 0.2), (0.25, 0.2))
"""The noise's standard deviation, and the probability that a characteristic is occluded."""
NAMES = [f"c{number}" for number in range(CHARACTERISTIC_COUNT)]


def generate_types(random):
    distinct = {}
    while len(distinct) < TYPE_COUNT:
        distinct[tuple(sorted(random.sample(NAMES, CHARACTERISTICS_PER_TYPE)))] = None
    return {f"t{number}": characteristics for number, characteristics in enumerate(distinct)}


def simulate_scores(characteristics, noise, hidden, random):
    visible = {name for name in characteristics if random.random() >= hidden}
    noisy = {name: random.gauss(0.85 if name in visible else 0.15, noise) for name in NAMES}
    return {name: min(0.99, max(0.01, score)) for name, score in noisy.items()}


def main():
    random = Random(0)
    types = generate_types(random)
    by_characteristics = {
        frozenset(characteristics): name for name, characteristics in types.items()
    }

    def decide_boolean(scores):
        return by_characteristics.get(frozenset(name for name in scores if scores[name] >= 0.5))

    def build_decision_function(model):
        # Without a margin or threshold, each method must name its best type.
        document_types = DocumentTypes(types, model=model, margin=0, threshold=0)
        return lambda scores: decide_document_type(document_types, scores).decision

    methods = {"Boolean": decide_boolean} | {
        model: build_decision_function(model) for model in ("min", "mean", "uncertain", "closed")
    }
    trials = [
        [
            (name, simulate_scores(types[name], *condition, random))
            for name in list(types) * (DOCUMENT_COUNT // TYPE_COUNT)
        ]
        for condition in CONDITIONS
    ]
    headings = (f"noise {noise}, {hidden:.0%} hidden" for noise, hidden in CONDITIONS)
    print("| Method |", " | ".join(headings), "| CPU ms a decision |")
    for method, decide in methods.items():
        start = time.process_time()
        correct_counts = [sum(decide(scores) == name for name, scores in trial) for trial in trials]
        seconds_per_decision = (time.process_time() - start) / sum(map(len, trials))
        accuracies = " | ".join(f"{count / DOCUMENT_COUNT:.1%}" for count in correct_counts)
        print(f"| {method} | {accuracies} | {seconds_per_decision * 1000:.2f} |")


if __name__ == "__main__":
    main()
