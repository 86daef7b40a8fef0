"""The TVDiag benchmark measures what it says."""

import numpy as np
import pytest

from tvdiag import folds, score
from tvdiag_events import Encoder, Fault, read_faults, read_files, tokens

NAMES = ["cart-0", "cart-1", "user-0"]


def fault(cause="cart-0", kind="cpu", metric="cpu", start=None):
    return Fault(NAMES, tokens([[cause, metric, "up"]], [], []), cause, kind, start)


def test_scores_match_a_worked_example():
    faults = [fault(), fault(), fault("cart-1"), fault("never-seen", "disk")]
    answers = [(NAMES, kind) for kind in ("cpu", "cpu", "memory", "cpu")]
    # F1 is 2/3 for cpu, and 0 for disk and memory.
    assert score(faults, answers) == pytest.approx([50, 75, 75, 50, 200 / 9])


def test_encoding_learns_nothing_from_the_faults_that_it_encodes():
    encoder, asked = Encoder([fault()] * 3), fault("cart-1")
    alone = encoder.encode([asked])
    np.testing.assert_array_equal(encoder.encode([asked, *[fault(metric="disk")] * 5])[:1], alone)
    np.testing.assert_array_equal(encoder.encode([asked._replace(cause="user-0", kind="disk")]), alone)
    assert alone[0].sum(1).argmax() == 1


def test_folds_hold_each_fault_out_once_and_keep_neighbours_in_time_together():
    faults = [fault(start=f"2021-07-04 0{hour}:00") for hour in (3, 9, 0, 5, 1, 8, 2, 7, 4, 6)]
    pairs = list(folds(faults))
    assert [each.start for _, held in pairs for each in held] == sorted(each.start for each in faults)
    assert all(len(kept) == 8 and not any(each in kept for each in held) for kept, held in pairs)


def test_the_published_splits_are_read_whole(data):
    files = read_files(data)
    sizes = [
        len(read_faults(files, name, split)) for name in ("gaia", "sockshop", "hotel") for split in ("train", "test")
    ]
    assert sizes == [160, 939, 248, 241, 122, 78]
