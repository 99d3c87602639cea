"""How well the colour of a composite's rim tells a blue studio from a green one. Chance is 50%.

    python -m benchmarks.traces [--people 60] [--recipe clean]

The same drawn people are filmed before both, keyed, and put on the same grey. Logistic regression on the mean colour of
the rim is scored on people left out of its fitting, under records of each version.
"""

import argparse
from collections import defaultdict

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dxm2vts import demo, segment
from dxm2vts.synthesis import apply, draw, move_masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, default=60)
    parser.add_argument("--recipe", default="clean")
    arguments, colours = parser.parse_args(), defaultdict(list)
    for person in range(1000, 1000 + arguments.people):
        for backdrop in ("blue", "green"):
            frames = demo.studio_clip(person, 2, backdrop=backdrop)[0]
            matte, record = segment(frames), draw(arguments.recipe, person, backdrop, frames.shape[2:])
            for version in (1, 2):
                record["version"] = version
                picture = apply(record, frames, matte, torch.full_like(frames, 128))[0].numpy().astype(float)
                alpha = move_masks(record, matte.alpha, soft=True)[0].numpy()
                edge = cv2.morphologyEx(np.uint8(alpha > 127), cv2.MORPH_GRADIENT, np.ones((7, 7))) > 0
                rim, inside = (picture[:, where].mean(1) for where in (edge, ~edge & (alpha > 127)))
                colours[version, "the rim"].append(rim)
                colours[version, "the rim and the inside"].append([*rim, *inside])
    classifier, numbers = make_pipeline(StandardScaler(), LogisticRegression(C=100)), np.arange(2 * arguments.people)
    for (version, what), features in colours.items():
        right = cross_val_score(classifier, features, numbers % 2, groups=numbers // 2, cv=GroupKFold(10)).mean()
        print(f"version {version}, by {what}: {right:.0%}")


if __name__ == "__main__":
    main()
