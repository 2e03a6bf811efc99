"""The training loop: a schedule that fits the budget, weight averaging and checkpoints."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch

from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.seen import SeenPhotos
from trtface.progress import progress
from trtface.training.distributed import join_process_group
from trtface.training.loader import BatchLoader
from trtface.training.methods import Method
from trtface.training.module import NetworkModule
from trtface.training.predictions import Predictions
from trtface.training.window import PhotoSet

_WARM_UP_STEPS = 100
_SAVE_EVERY_SECONDS = 120
_FREEZE_NORMS_FROM = 0.85
_MOST_FROZEN_STEPS = 500  # with frozen norms, Muon slowly kills the coarse levels' ReLUs
_BAR = "{desc} {percentage:3.0f}% |{bar}| {elapsed}{postfix}"


@dataclass(frozen=True)
class Run:
    """Training ends at step `steps` or after `minutes`, whichever comes first."""

    steps: float = math.inf
    minutes: float = math.inf
    rate: float = 1.0  # times the method's learning rate
    seed: int = 0
    threads: int | None = None
    fine_tuning: bool = False  # batch norm then stays as it is
    frozen: int = 0  # the first so many layers with weights stay as they are

    def share_done(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / (60 * self.minutes))

    def is_ending(self, first: int, step: int, seconds: float) -> bool:
        """Whether a run that went from step `first` to `step` in these seconds is in its last part."""
        pace = seconds / (step - first + 1)
        few_left = self.steps - step <= _MOST_FROZEN_STEPS or 60 * self.minutes - seconds <= _MOST_FROZEN_STEPS * pace
        return few_left and self.share_done(step, seconds) >= _FREEZE_NORMS_FROM


def train(
    sets: Sequence[PhotoSet],
    start: Checkpoint,
    method: Method,
    run: Run,
    output: Path,
    choose: Callable[[Checkpoint], Checkpoint] | None = None,
) -> Checkpoint:
    """Train on from `start`, saving to `output` every two minutes, on Ctrl-C and at the end.

    `choose` is shown each checkpoint before it is saved, and may give another in its place.
    """
    began = saved = time.monotonic()
    photos = [photo for each in sets for photo in each.photos]
    if all(photo.ignored.all() for photo in photos):
        raise TrtfaceError("The labels hold no face to learn from.", "Check the label file.")
    start = replace(start, photos=start.photos | _seen(photos))
    cv2.setNumThreads(1)
    if run.threads:
        torch.set_num_threads(run.threads)

    with (
        join_process_group() as group,
        progress(None, "training", "%", total=100, bar_format=_BAR, disable=group.rank > 0) as bar,
    ):
        module = NetworkModule(start.network, start.weights)
        module.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        module.freeze(run.frozen)
        average, shared, optimisers = copy.deepcopy(module), group.share(module), method.optimisers(module)
        peaks = [(each, each["lr"] * run.rate) for optimiser in optimisers for each in optimiser.param_groups]
        batches = BatchLoader(sets, method, group, start.step, run.seed).batches()
        averaged, current = list(average.state_dict().values()), list(module.state_dict().values())
        done, mean_loss = 0, 0.0

        def save() -> Checkpoint:
            checkpoint = replace(start, weights=average.weights(), step=start.step + done)
            if group.rank == 0:
                checkpoint = choose(checkpoint) if choose and done else checkpoint
                checkpoint.save(output)
            return checkpoint

        save()  # an output that cannot be written is found now, not after hours
        try:
            while (share := run.share_done(start.step + done, seconds := group.largest(time.monotonic() - began))) < 1:
                # The optimiser's state is not saved, so a resumed run warms up too.
                for settings, peak in peaks:
                    settings["lr"] = peak * min((done + 1) / _WARM_UP_STEPS, method.schedule(share))
                # A few images' statistics differ from the whole set's, so the end is trained as it will run.
                shared.train(not (run.fine_tuning or run.is_ending(start.step, start.step + done, seconds)))
                batch = next(batches)
                with torch.autocast(group.device.type, torch.bfloat16, enabled=group.fast_bfloat16):
                    maps = shared(batch.images)
                loss = method.loss(Predictions.from_maps(maps, start.network.contract), batch)
                # Read here, where it makes a GPU wait for little, so that the backward pass overlaps the next step.
                if not math.isfinite(value := loss.item()):
                    raise TrtfaceError(f"Training diverged at step {start.step + done}.", "Use a lower --rate.")
                module.zero_grad()
                loss.backward()
                for optimiser in optimisers:
                    optimiser.step()
                done += 1
                torch._foreach_lerp_(averaged, current, max(0.004, 10 / (done + 9)))
                mean_loss += (value - mean_loss) / min(done, 200)
                bar.set_postfix_str(f"step {start.step + done}, loss {mean_loss:.3f}", refresh=False)
                bar.update(100 * share - bar.n)
                if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    save()
                    saved = time.monotonic()
        except KeyboardInterrupt:
            save()
            raise
        bar.update(100 - bar.n)
        return save()


def _seen(photos: Sequence[LabelledPhoto]) -> SeenPhotos:
    named = frozenset((photo.name, photo.short_hash()) for photo in photos if not photo.model_labelled)
    return SeenPhotos(named, b"".join(bytes.fromhex(photo.short_hash()) for photo in photos if photo.model_labelled))
