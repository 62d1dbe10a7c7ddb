import pytest
import torch

from sampling import scout


def test_the_score_is_the_mean_absolute_doubt_over_the_contrast_within_channels():
    denoised = torch.tensor([[[12.0, 8], [-2, 2]], [[1, -1], [1, -1]]])
    doubt = torch.tensor([[[1.0, -3], [0, 0]], [[3, 3], [-3, 3]]])
    assert scout.score(doubt, denoised).tolist() == pytest.approx([0.5, 3])


def test_without_a_gap_the_doubt_is_the_change_in_the_picture():
    denoised, previous, gap = torch.tensor([5.0, 3, 7])
    assert [scout.doubt(denoised, *rest) for rest in ((previous, gap), (previous, None), (None, None))] == [7, 2, 0]


@pytest.mark.parametrize(
    ("sizes", "steps", "needed"),
    [
        ([10, 2, 2, 2, 2, 2], 20, 5),  # never less than a quarter
        ([8, 10, 9, 8, 7, 6], 20, 5),
        ([8, 10, 9, 9, 8, 7, 6, 5, 4], 20, 8),  # slow to start, so it must halve
        ([10] * 20, 20, 12),
        ([float("nan")] * 20, 20, 12),
        ([0, 10, 4, 1], 4, 3),  # the change in the picture, which the first step has not
        ([10], 1, 1),
    ],
)
def test_it_stops_once_the_doubt_has_fallen(sizes, steps, needed):
    assert next(taken for taken in range(1, steps + 1) if scout.enough(sizes[:taken], steps)) == needed
