"""Names each visitor from their best shot. Run: `python examples/recognise.py RECOGNISER.onnx PEOPLE SOURCE`.

RECOGNISER.onnx is an ArcFace model that you supply, such as InsightFace's w600k_mbf.onnx. PEOPLE is a folder with a
photo of each person, named after them. SOURCE is a video, camera or stream.
"""

import sys
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

import trtface

LEAST_SIMILARITY = 0.4  # a starting point: choose it for your recogniser, on your own camera's shots


def embedding(recogniser: cv2.dnn.Net, aligned: np.ndarray) -> np.ndarray:
    """InsightFace's models take RGB from -1 to 1. Others differ: SFace takes RGB from 0 to 255."""
    recogniser.setInput(cv2.dnn.blobFromImage(aligned, 1 / 127.5, mean=(127.5,) * 3, swapRB=True))
    vector = recogniser.forward().ravel()
    return vector / np.linalg.norm(vector)


def main(model: str, people: str, source: str) -> None:
    recogniser, known = cv2.dnn.readNetFromONNX(model), {}

    def on_event(event: trtface.Event) -> None:
        if event.best_shot is not None:
            visitor = embedding(recogniser, event.best_shot)
            similarity, name = max((float(visitor @ vector), name) for name, vector in known.items())
            name = name if similarity >= LEAST_SIMILARITY else "a stranger"
            print(f"Track {event.id} is {name} (similarity {similarity:.2f})", flush=True)

    with trtface.Detector() as detector:
        for photo, faces in detector.stream(people):
            if len(faces):
                known[Path(photo.source).stem] = embedding(recogniser, trtface.align(photo.image, faces[:1])[0])
        if not known:
            sys.exit(f"No photo in {people} shows a face.")
        # Closing the stream ends the tracks that are still open, so Ctrl-C loses no visitor.
        with suppress(KeyboardInterrupt), closing(detector.stream(source, on_event=on_event, align=True)) as frames:
            for _ in frames:
                pass


if __name__ == "__main__":
    main(*sys.argv[1:])
