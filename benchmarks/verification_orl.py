"""Test HTER of every method on ten splits of ORL, beside scikit-learn's PCA + LDA.

python benchmarks/verification_orl.py path/to/orl
"""

import argparse
from collections import defaultdict
from itertools import product

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import pairwise_distances

from dxm2vts.verification import Protocol, evaluate, verify
from dxm2vts.verification.evaluation import Evaluation

COMPONENTS = (20, 30, 40, 50, 60)
METRICS = ("cosine", "euclidean")


def baselines(protocol: Protocol) -> dict[tuple[int, str], Evaluation]:
    """Fisherfaces on the pictures as they are, scored by the distance to the client's mean, in each setting."""
    sets = protocol.training, protocol.evaluation, protocol.test
    pixels = [np.array([cv2.imread(str(p.path), cv2.IMREAD_GRAYSCALE).ravel() for p in each], float) for each in sets]
    pca = PCA(max(COMPONENTS), svd_solver="full").fit(pixels[0])
    training, *probes = map(pca.transform, pixels)
    clients = [protocol.clients.index(picture.person) for picture in protocol.training]
    results = {}
    for count, metric in product(COMPONENTS, METRICS):
        lda = LinearDiscriminantAnalysis().fit(training[:, :count], clients)
        distances = (pairwise_distances(lda.transform(p[:, :count]), lda.transform(lda.means_), metric) for p in probes)
        scores = (protocol.claims(each).scored(-d, "baseline") for each, d in zip(sets[1:], distances, strict=True))
        results[count, metric] = evaluate(*scores, resamples=0)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces")
    parser.add_argument("--protocol", default="I")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--cohort", action="store_true")
    arguments = parser.parse_args()

    rows, settings = defaultdict(list), defaultdict(list)
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.splits):
        protocol = Protocol.load(arguments.faces, arguments.protocol, seed=seed)
        for name, result in verify(protocol, cohort=arguments.cohort, resamples=0).results.items():
            rows[f"`{name}`"].append(result)
        tried = baselines(protocol)
        rows["PCA + LDA, setting chosen on each evaluation set"].append(min(tried.values(), key=lambda r: r.eer))
        for setting, result in tried.items():
            settings[setting].append(result)
    count, metric = min(settings, key=lambda setting: np.mean([result.hter for result in settings[setting]]))
    rows[f"PCA + LDA, best setting in hindsight ({count}, {metric})"] = settings[count, metric]

    print("| System | Evaluation EER | Test FA | Test FR | Test HTER | Deviation of HTER |\n|---|--:|--:|--:|--:|--:|")
    for name, results in rows.items():
        rates = 100 * np.array([(r.eer, r.fae_eq_fre.test.fa, r.fae_eq_fre.test.fr, r.hter) for r in results])
        print(f"| {name} | " + " | ".join(f"{x:.2f}" for x in (*rates.mean(axis=0), rates[:, 3].std())) + " |")


if __name__ == "__main__":
    main()
