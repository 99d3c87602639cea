"""Score `find_face` on whole clips against labelled frames: the mean error, over the distance between the eyes."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from dxm2vts import find_face
from dxm2vts.models import loading
from fitting.faces.portraits import read_frames, read_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("patterns", nargs="+", help="each gets a mean of its own")
    parser.add_argument("--weights", type=Path, help="a folder with another face head")
    arguments = parser.parse_args()
    if arguments.weights:
        loading.person_head(torch.device("cpu"))  # Loaded now, the shipped one stays.
        loading.WEIGHTS = arguments.weights
    for pattern in arguments.patterns:
        errors = []
        for name, labels in read_labels(arguments.labels, [pattern]).items():
            clip = torch.from_numpy(read_frames(arguments.labels.parent / name, max(labels) + 8))
            start, face, truth = time.process_time(), find_face(clip), np.array(list(labels.values()))
            cost, found = (time.process_time() - start) / len(clip), face.points[list(labels)].numpy() @ [1, 1j]
            errors.append(error := np.abs(found - truth) / np.abs(truth[:, :1] - truth[:, 1:2]))
            lost = int((face.confidence == 0).sum())
            print(f"{name:42} {error.mean():.3f} {error.mean(0).round(3)} {lost} lost, {1000 * cost:.0f} ms a frame")
        print(f"{pattern}: {np.concatenate(errors).mean():.4f} on {sum(map(len, errors))} frames")


if __name__ == "__main__":
    main()
