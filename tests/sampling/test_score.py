import pytest
import torch

from sampling import scout


def test_the_scout_s_score_is_the_share_of_the_early_gap_that_is_left():
    gaps = torch.tensor([[9.0, 6, 3, 7, 7, 3], [1, 1, 1, 1, 1, 1]]).T
    assert scout.score(gaps).tolist() == pytest.approx([0.5, 1]) and len(gaps) == scout.TAKEN
