import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from rltk.abstraction import PipelineSettings, prepare_transitions
from rltk.abstraction.statistics import data_histograms, describe
from rltk.errors import UserError
from rltk.reports import save_histograms


def tagged(count=50, shape=(6, 6)):
    """Rows whose every column can be worked out from `id`."""
    ids = np.arange(count)
    images = np.random.default_rng(0).normal(3, 2, (count + 1, *shape)).astype(np.float32)
    images[:, 0, 0] = 7
    return {
        "id": ids,
        "observation_image": images[:-1],
        "next_observation_image": images[1:],
        "observation_hand": ids % 2,
        "next_observation_hand": 1 - ids % 2,
        "action": ids % 3,
        "reward": (ids % 5 == 0) * 1.0,
        "reward_a": (ids % 5 == 0) * 1.0,
        "reward_b": (ids % 10 == 1) * 1.0,
        "terminated": ids % 5 == 0,
        "q_values": ids[:, None] + np.arange(3.0),
        "label": ids * 2,
        "next_label": ids * 2 + 1,
    }


def prepare(columns=None, tasks=(), **options):
    return prepare_transitions(columns or tagged(), PipelineSettings(**options), tasks=tasks)


def test_no_row_is_in_both_parts_and_columns_stay_aligned():
    source, dataset = tagged(), prepare(oversample=True)
    train, held = dataset.train["id"], dataset.validation["id"]
    assert (len(held), dataset.originals) == (10, 40) and list(train[:40]) != sorted(train[:40])
    assert sorted([*train[:40], *held]) == list(range(50)) and not set(train) & set(held)
    assert (dataset.train["reward"] > 0).mean() == 0.5
    for part in (dataset.train, dataset.validation):
        for name, column in source.items():
            assert_array_equal(part[name].squeeze(), column[part["id"]])
    assert "next_q_values" not in dataset.train


def test_several_tasks_get_done_flags_and_one_flag_for_oversampling():
    columns = tagged() | {"q_values": np.zeros((50, 2, 3))}
    train = prepare(columns, ["a", "b"], oversample=True).train
    assert_array_equal(train["task_done"].T, [train["id"] % 5 == 0, train["id"] % 10 == 1])
    assert train["task_done"].any(1).mean() == 0.5


def test_standardising_is_fitted_on_the_training_rows_alone():
    columns = tagged() | {"held_out": np.arange(50) >= 40}
    columns["observation_image"] = (
        columns["observation_image"] + 100 * columns["held_out"][:, None, None]
    )
    dataset = prepare(columns, standardize=True)
    both = np.concatenate([dataset.train[f"{p}observation_image"] for p in ("", "next_")])
    assert_allclose(both.mean(0), 0, atol=1e-5)
    assert_allclose(both.std(0).ravel(), [0] + [1] * 35, atol=1e-5)
    assert_array_equal(dataset.train["observation_hand"], dataset.train["id"] % 2)
    assert dataset.validation["observation_image"].min() > 10


@pytest.mark.parametrize("size", [4, 6, 9])
def test_resizing_is_bilinear_and_live_states_are_prepared_alike(size):
    source, dataset = tagged(), prepare(image_size=size, standardize=True)
    held, rows = dataset.validation, dataset.validation["id"]
    resized = Image.fromarray(source["observation_image"][rows[0]]).resize((size, size), 2)
    restored = dataset.unstandardized("observation_image", held["observation_image"])
    assert_allclose(restored[0], resized, atol=1e-4)
    live = {name: tf.constant(source[f"observation_{name}"][rows]) for name in ("image", "hand")}
    for name, part in dataset.live_inputs(live).items():
        assert_allclose(part, dataset.inputs(held)[name], atol=1e-4)
    sizes = describe(dataset, 100)["sizes"]
    assert sizes["observation_image"] == {"logged": [6, 6], "prepared": [size, size]}
    assert sizes["batches_per_epoch"] == 1


def test_q_values_can_be_limited_scaled_and_made_advantages():
    train = prepare(limit_rows=20, q_divisor=10, discount_q=True).train
    assert len(train["id"]) == 16 and train["id"].max() < 20
    assert_allclose(train["q_values"][:, 0, 0], train["id"] * 0.09, rtol=1e-5)
    assert_allclose(prepare(advantages=True).train["q_values"], np.tile([-2, -1, 0], (40, 1, 1)))


def test_goal_rows_follow_the_rows_that_reached_a_goal():
    train = prepare(goal_rows=True).train
    added = {name: column[40:] for name, column in train.items()}
    reached = train["id"][:40] % 5 == 0
    assert not train["terminated"][:40].any() and (train["next_label"][:40][reached] == 100).all()
    assert_array_equal(added["id"], train["id"][:40][reached])
    for name in ("observation_image", "next_observation_image"):
        assert_array_equal(added[name], train["next_observation_image"][:40][reached])
    expected = {"action": 0, "reward": 0, "terminated": 1, "q_values": 1, "label": 100}
    assert {name: added[name].min() for name in expected} == expected
    assert {name: added[name].max() for name in expected} == expected


def test_histogram_counts_add_up(tmp_path):
    rewards, labels, q_values = data_histograms(prepare(oversample=True))
    assert [rewards.bins, labels.bins, q_values.bins] == [10, 10, 50]
    assert [part.sum() for part in save_histograms(*labels, tmp_path)] == [50, 50]
    (counts,) = save_histograms([np.full((4, 5), 1e20)], ["constant"], "x", 50, tmp_path)
    assert counts.sum() == 20 and len(counts) == 50
    assert {path.stem for path in tmp_path.glob("*.png")} == {"label", "next_label", "constant"}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"q_values": None}, {}, "column q_values is missing"),
        ({"q_values": np.zeros(50)}, {}, "column q_values must have shape"),
        ({"q_values": np.zeros((50, 2))}, {}, "column action, row 2: expected one of 0 to 1"),
        ({"q_values": np.full((50, 3), 1e300)}, {}, "column q_values, row 0: .* float32"),
        ({"next_q_values": np.zeros((50, 4))}, {}, "column next_q_values must have 1 x 3"),
        ({"label": np.arange(50) / 2}, {}, "column label, row 1: expected a whole number"),
        ({"observation_hand": np.arange(50) * 999}, {}, "column observation_hand has whole"),
        ({"held_out": np.ones(50)}, {}, "column held_out holds out 50"),
        ({"reward": np.zeros(50)}, {"oversample": True}, "column reward none"),
        ({"action_mask": np.ones((50, 4), bool)}, {}, r"action_mask must have shape \[N, 3\]"),
        ({}, {"limit_rows": 4}, "column action has 4 rows"),
        ({}, {"tasks": ["c"]}, "column reward_c is missing"),
        (tagged(shape=(6, 5)), {"image_size": 4}, r"column observation_image has shape \[6, 5\]"),
        (tagged(shape=(6, 6, 3)), {"image_size": 4}, "square 2-D images"),
    ],
)
def test_rows_that_cannot_be_used_are_refused_by_column(changes, options, message):
    columns = {name: x for name, x in (tagged() | changes).items() if x is not None}
    with pytest.raises(UserError, match=message):
        prepare(columns, **options)
