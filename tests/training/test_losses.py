from dataclasses import replace

import numpy as np
import pytest
import torch

from trtface.geometry.postprocess import Selection, postprocess
from trtface.networks.slim import SLIM
from trtface.training.batch import Batch, Sample
from trtface.training.paper_loss import SCALE_COMPENSATION, USUAL_MATCHING, paper_loss
from trtface.training.predictions import Predictions
from trtface.training.quality_loss import _assign, _nearby_anchors, quality_loss


def blank_maps(side=128):
    cells = [-(-side // (level.stride * level.split)) for level in SLIM.contract.levels]
    return [
        torch.zeros(1, SLIM.contract.map_channels(level), n, n, requires_grad=True)
        for level, n in zip(SLIM.contract.levels, cells, strict=True)
    ]


def points_of(boxes):
    corners = np.reshape(boxes, (-1, 2, 2))
    shares = np.array([[0.3, 0.4], [0.7, 0.35], [0.5, 0.6], [0.35, 0.8], [0.65, 0.75]])
    return corners[:, :1] + shares * (corners[:, 1:] - corners[:, :1])


def batch_of(boxes, ignored=False):
    labels = np.reshape(boxes, (-1, 4)), np.full(len(boxes), ignored), points_of(boxes), np.ones(len(boxes), np.float32)
    return Batch.of([Sample(np.zeros((1, 1, 3), np.uint8), *labels)])


@pytest.mark.parametrize("loss", [quality_loss, paper_loss])
def test_minimising_the_loss_makes_inference_find_the_labels(loss):
    """So training and inference agree on every anchor's place and channel."""
    boxes, maps = [[9, 70, 21, 85], [60, 10, 120, 82]], blank_maps()
    with torch.no_grad():
        for output, level in zip(maps, SLIM.contract.levels, strict=True):
            output[:, level.channels - 1 : level.anchor_channels : level.channels] = -4
    optimiser = torch.optim.Adam(maps, 0.1)
    for _ in range(150):
        optimiser.zero_grad()
        loss(Predictions.from_maps(maps, SLIM.contract), batch_of(boxes)).backward()
        optimiser.step()
    found = postprocess([output[0].detach().numpy() for output in maps], SLIM.contract, Selection(0.5, 0.4))
    np.testing.assert_allclose(sorted(found.boxes.tolist()), boxes, atol=2.5)
    if loss is quality_loss:
        np.testing.assert_allclose(found.landmarks[found.boxes[:, 0].argsort()], points_of(boxes), atol=1.5)


@pytest.mark.parametrize("loss", [quality_loss, paper_loss])
@pytest.mark.parametrize("boxes", [[], [[5, 5, 5, 5]], [[40, 40, 72, 72]]])
def test_no_face_or_only_ignored_ones_teach_no_face(loss, boxes):
    maps = blank_maps()
    loss(Predictions.from_maps(maps, SLIM.contract), batch_of(boxes, ignored=True)).backward()
    for output, level in zip(maps, SLIM.contract.levels, strict=True):
        assert (output.grad[:, level.channels - 1 : level.anchor_channels : level.channels] >= 0).all()


@pytest.mark.parametrize("side", [7, 23])
def test_scale_compensation_rescues_tiny_and_in_between_faces(side):
    anchors = Predictions.from_maps(blank_maps(), SLIM.contract).anchors
    face = torch.tensor([[50.5, 50.5, 50.5 + side, 50.5 + side]])
    assert (USUAL_MATCHING(face, anchors) == 0).sum() <= 3
    assert (SCALE_COMPENSATION(face, anchors) == 0).sum() >= 9


def test_three_negatives_are_mined_for_each_positive_and_weighted_by_four():
    predictions = Predictions.from_maps(blank_maps(), SLIM.contract)
    predictions.logits.retain_grad()
    paper_loss(predictions, batch_of([[40, 40, 72, 72]])).backward()
    gradient = predictions.logits.grad
    assert (gradient > 0).sum() == 3 * (gradient < 0).sum() > 0
    assert gradient.abs().sum() == pytest.approx(4 * 0.5)


def taught_anchors(predictions, boxes):
    """The centre and side of each anchor whose score the loss pushes up."""
    predictions.logits.retain_grad()
    quality_loss(predictions, batch_of(boxes)).backward()
    return predictions.anchors[predictions.logits.grad[0] < 0].tolist()


def quiet_predictions():
    predictions = Predictions.from_maps(blank_maps(), SLIM.contract)
    return replace(predictions, logits=predictions.logits - 6)


def test_a_face_goes_to_the_anchor_that_fits_it_best_though_others_are_nearer():
    predictions, face = quiet_predictions(), torch.tensor([[40.0, 40, 72, 72]])
    [far] = (predictions.anchors == torch.tensor([68, 44, 32])).all(1).nonzero()
    assert [68, 44, 32] not in taught_anchors(quiet_predictions(), face.tolist())
    with torch.no_grad():
        predictions.offsets[0, far] = predictions.offsets_to(face, far)
    assert [68, 44, 32] in taught_anchors(predictions, face.tolist())


def test_an_anchor_that_two_faces_want_goes_to_the_one_that_it_fits():
    predictions, batch = quiet_predictions(), batch_of([[36, 36, 68, 68], [39, 39, 71, 71]])
    faces, anchors, _ = _assign(predictions, batch, _nearby_anchors(batch.boxes, predictions.grids))
    assert len(set(anchors.tolist())) == len(anchors) > 3
    assert faces[(predictions.anchors[anchors] == torch.tensor([52, 52, 32])).all(1)].tolist() == [0]


def test_a_faint_score_on_a_coarse_level_is_pushed_down_far_harder_than_on_a_fine_one():
    maps, levels = blank_maps(), SLIM.contract.levels
    with torch.no_grad():
        for output, level in zip(maps, levels, strict=True):
            output[:, level.channels - 1 : level.anchor_channels : level.channels] = -2
    quality_loss(Predictions.from_maps(maps, SLIM.contract), batch_of([])).backward()
    push = {level.stride: output.grad[0, level.channels - 1, 0, 0] for output, level in zip(maps, levels, strict=True)}
    assert push[64] > 3 * push[16] > 0
