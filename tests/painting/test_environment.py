import contextlib

import numpy as np
import pytest
from PIL import Image

from rltk.data import Splits, load_pictures
from rltk.errors import UserError
from rltk.painting import PaintingEnv, PaintSettings

IMAGES = np.random.default_rng(0).integers(256, size=(5, 8, 8, 3), dtype=np.uint8)
IMAGES[:, 0, :2] = [[0] * 3, [255] * 3]
BOXES = {"brush": "rectangle", "image_size": 8, "strokes_per_step": 1, "num_envs": 3}


class Log(list):
    def add_summary(self, summary, step):
        self.append((summary.value[0], step))


def red(images):
    return images[..., 0]


def make(images=IMAGES, episode_length=2, **options):
    options = PaintSettings(episode_length=episode_length, **BOXES | options)
    images = images is not None and Splits(images, images, images)
    return contextlib.closing(PaintingEnv.from_options(options, images=images, writer=Log()))


def test_the_three_ways_to_build_it(monkeypatch):
    monkeypatch.setattr("rltk.data.pictures.has_photos", lambda: False)
    default, bare = PaintingEnv(vis=True), PaintingEnv(images=False)
    assert (default.episode_length, default.batch_size, default.vis) == (10, 64, True)
    assert default.observation_space.contains(default.reset()[0])
    assert default.action_space.shape == (65,) and default.observation_space.shape == (32, 32, 7)
    assert default.dataset == "shapes" and bare.test_images is None
    options = PaintSettings(data="shapes", image_size=8)
    assert PaintingEnv.from_options(options).options is options


def test_rewards_sum_to_the_share_of_error_removed_and_training_is_logged():
    with make() as env:
        for test in (True, False, False):
            env.reset(test)
            first = env.get_dist()
            steps = [env.step(np.random.default_rng(i).uniform(size=(3, 7))) for i in range(2)]
            total = sum(reward for _, reward, _, _ in steps)
            np.testing.assert_allclose(total, (first - env.get_dist()) / (first + 1e-8), 1e-4)
            assert [done.tolist() for _, _, done, _ in steps] == [[False] * 3, [True] * 3]
        assert [(x.tag, step) for x, step in env.writer] == [("train/dist", i) for i in range(6)]
        assert [x.simple_value for x, _ in env.writer[3:]] == env.get_dist().tolist()
        with pytest.raises(ValueError, match="call `reset`"):
            env.step(np.zeros((3, 7)))


@pytest.mark.parametrize("raster", [False, True])
def test_distances_by_hand(raster):
    with make(np.stack([0 * IMAGES[0], 0 * IMAGES[0] + 255]), raster=raster) as env:
        env.reset(test=True)
        assert env.get_dist().tolist() == [0, 1, 0]
        *_, masks = env.masked_step([[0.25, 0, 0.75, 0.5, 1, 0.5, 0]] * 3, 0)
        assert env.get_dist()[0] == pytest.approx(0.25 * 1.25 / 3) and masks is None
        for action in (np.full((3, 7), np.nan), np.zeros((3, 13))):
            with pytest.raises(ValueError, match="`action` must be"):
                env.step(action)


def test_masks_are_mirrored_with_their_images_and_tests_go_in_order():
    with make(reward="cml1", mask=f"{__name__}:red") as env:
        mirrored = []
        for _ in range(40):
            observation = env.reset()
            np.testing.assert_array_equal(observation[..., 7], observation[..., 3])
            for target, image in zip(observation[..., 3:6], IMAGES[env.image_ids], strict=True):
                mirrored.append(np.array_equal(target, image[:, ::-1]))
                assert mirrored[-1] or np.array_equal(target, image)
        assert 0.35 < np.mean(mirrored) < 0.65
        for episode, ids in enumerate([[0, 1, 2], [3, 4, 0], [1, 2, 3]]):
            np.testing.assert_array_equal(env.reset(True, episode)[..., 3:6], IMAGES[ids])
            assert env.image_ids.tolist() == ids


def test_image_summaries():
    with make(reward="cm", step_images=1, final_images=2) as env:
        env.reset(test=True)
        for step in (1, 2):
            env.step(np.zeros((3, 7)))
            env.save_image(7, step)
        finals = [f"{i}/_{name}.png" for i in (0, 1) for name in ("target", "canvas", "mask")]
        assert [x.tag for x, _ in env.writer] == ["0/canvas_1.png", "0/canvas_2.png", *finals]
        assert {(x.image.colorspace, step) for x, step in env.writer} == {(3, 7)}


def test_a_long_episode_neither_darkens_nor_loses_count():
    with make(episode_length=300, background="white", brush="curve") as env:
        assert env.reset()[..., :3].min() == 255
        # Too faint to change a byte in one step.
        action = np.tile([0.5] * 6 + [1, 1, 0.001, 0.001, 0, 0, 0], (3, 1))
        for _ in range(300):
            observation = env.step(action)[0]
        assert observation[0, 4, 4, [0, 6]].tolist() == [round(255 * 0.999**300), 300]


def test_synthetic_targets_have_sorted_labels_from_0_to_1():
    with make(None, num_envs=4096) as env:
        env.reset()
        labels = env.labels
        assert np.all(labels[:, :2] <= labels[:, 2:4]) and labels.min() >= 0 and labels.max() <= 1
        assert labels.var(0).mean() == pytest.approx((4 / 18 + 3 / 12) / 7, rel=0.03)
        assert env.step(labels)[3]["dist"].max() == 0


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (3, 5), value).save(path, "PNG")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("celeba", "img_align_celeba"),
        ("pascal", "VOC2012/JPEGImages"),
        ("cats", "CAT_00"),
        ("all", ""),
    ],
)
def test_a_named_set_tests_on_its_first_files(tmp_path, capsys, monkeypatch, name, place):
    monkeypatch.setattr("rltk.data.pictures._TEST_FILES", 3)
    for index in range(20):
        save(tmp_path / place / f"{index:02}.JPG", index)
    (tmp_path / place / "00 broken.jpg").write_bytes(b"\xff\xd8")
    if name in ("celeba", "pascal"):
        save(tmp_path / "SegmentationClass" / "0.png", 99)
    splits = load_pictures(name.upper(), 8, str(tmp_path))
    assert splits.test.shape == (3, 8, 8, 3) and splits.test[:, 0, 0, 0].tolist() == [0, 1, 2]
    assert sorted(np.concatenate(splits[:2])[:, 0, 0, 0]) == list(range(3, 20))
    assert "00 broken.jpg" in capsys.readouterr().err


def test_sketchy_trains_on_the_first_files_of_each_class(tmp_path):
    for kind, animal, count in [("photo", "ant", 92), ("photo", "bee", 91), ("sketch", "ant", 95)]:
        for index in range(count):
            save(tmp_path / kind / "tx_000000000000" / animal / f"{index:02}.png", index)
    assert load_pictures("sketchy", 8, str(tmp_path)).test[:, 0, 0, 0].tolist() == [90, 91, 90]
    with pytest.raises(UserError, match="--data_dir"):
        load_pictures("sketchy")


def test_the_built_in_photos_are_split_by_photograph(monkeypatch):
    from rltk.data import photos

    monkeypatch.setattr(photos, "_COUNTS", (14, 2, 4))
    assert [part.shape for part in load_pictures("photos", 8)] == [(n, 8, 8, 3) for n in (14, 2, 4)]
    names = photos._TRAIN + photos._VALIDATION + photos._TEST
    assert len(set(names)) == len(names) and "astronaut" not in str(names)


def test_vis_shows_test_episodes_unasked(capsys):
    with make(step_images=1, final_images=1, episode_length=1) as env:
        env.vis, log, env.writer = True, env.writer, None
        for test in (True, False, True):
            env.reset(test)
            env.step(np.zeros((3, 7)))
            env.writer = log
        assert "shows nothing without a `writer`" in capsys.readouterr().err
        shown = [(x.tag, step) for x, step in log if x.HasField("image")]
        assert shown == [(f"0/{x}.png", 1) for x in ("canvas_1", "_target", "_canvas")]
