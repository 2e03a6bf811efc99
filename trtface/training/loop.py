"""The training loop: a schedule that fits the budget, weight averaging and checkpoints."""

import copy
import math
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch

from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Conv, Network
from trtface.progress import progress
from trtface.training.feed import Feed
from trtface.training.module import NetworkModule
from trtface.training.muon import whitening
from trtface.training.predictions import Predictions
from trtface.training.recipes import Recipe
from trtface.training.team import join_team

_WARM_UP_STEPS = 100
_SAVE_EVERY_SECONDS = 120
_FREEZE_NORMS_FROM = 0.85
_BAR = "{desc} {percentage:3.0f}% |{bar}| {elapsed}{postfix}"


@dataclass(frozen=True)
class Run:
    """Training ends at step `steps` or after `minutes`, whichever comes first."""

    steps: float = math.inf
    minutes: float = math.inf
    rate: float = 1.0  # times the recipe's learning rate
    seed: int = 0
    threads: int | None = None
    fine_tuning: bool = False  # batch norm then keeps the statistics that the weights were fitted to

    def share_done(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / (60 * self.minutes))


def from_scratch(network: Network, seed: int = 0) -> Checkpoint:
    torch.manual_seed(seed)
    weights, first = NetworkModule(network).weights(), network.layers[0]
    if isinstance(first, Conv) and first.batch_norm:
        stem = weights[f"{first.name}.weight"]
        stem[:] = (stem.reshape(len(stem), -1) @ whitening(first.kernel).numpy()).reshape(stem.shape)
    return Checkpoint(network, weights)


def train(photos: list[LabelledPhoto], start: Checkpoint, recipe: Recipe, run: Run, output: Path) -> Checkpoint:
    """Train on from `start`, saving to `output` every two minutes, on Ctrl-C and at the end."""
    began = saved = time.monotonic()
    if all(photo.ignored.all() for photo in photos):
        raise TrtfaceError("The labels hold no face to learn from. Check the label file.")
    seen = start.photos | {(photo.name, photo.short_hash()) for photo in photos}
    cv2.setNumThreads(1)
    if run.threads:
        torch.set_num_threads(run.threads)

    with join_team() as team, progress(None, "training", "%", total=100, bar_format=_BAR, disable=team.rank > 0) as bar:
        module = NetworkModule(start.network, start.weights)
        module.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        average, shared, optimisers = copy.deepcopy(module), team.share(module), recipe.optimisers(module)
        peaks = [(group, group["lr"] * run.rate) for optimiser in optimisers for group in optimiser.param_groups]
        batches = Feed(photos, recipe, team, start.step, run.seed).batches()
        done, mean_loss, settled = 0, 0.0, False

        def save() -> Checkpoint:
            checkpoint = Checkpoint(start.network, average.weights(), start.step + done, seen)
            if team.rank == 0:
                checkpoint.save(output)
            return checkpoint

        save()  # an output that cannot be written is found now, not after hours
        try:
            while (share := team.largest(run.share_done(start.step + done, time.monotonic() - began))) < 1:
                # The optimiser's state is not saved, so a resumed run warms up too.
                for group, peak in peaks:
                    group["lr"] = peak * min((done + 1) / _WARM_UP_STEPS, recipe.schedule(share))
                if not settled and (settled := start.step + done >= recipe.settled_from):
                    module.freeze_stem()
                    del shared  # or it would wait for the stem's gradients
                    shared = team.share(module)
                # A few images' statistics differ from the whole set's, so the end is trained as it will run.
                shared.train(share < _FREEZE_NORMS_FROM and not settled and not run.fine_tuning)
                batch = next(batches).to(team.device)
                with torch.autocast(team.device.type, torch.bfloat16, enabled=team.fast_bfloat16):
                    maps = shared(batch.images)
                loss = recipe.loss(Predictions.from_maps(maps, start.network.levels), batch)
                if not loss.isfinite():
                    raise TrtfaceError(f"Training diverged at step {start.step + done}. Use a lower --rate.")
                module.zero_grad()
                loss.backward()
                for optimiser in optimisers:
                    optimiser.step()
                done += 1
                for mean, value in zip(average.state_dict().values(), module.state_dict().values(), strict=True):
                    mean.lerp_(value, max(0.004, 10 / (done + 9)))
                mean_loss += (loss.item() - mean_loss) / min(done, 200)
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
