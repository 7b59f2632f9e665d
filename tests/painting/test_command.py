import numpy as np
import pytest
import skimage.data
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import paint
from rltk.painting import Disc, paint_picture
from rltk.painting.files import SHIPPED_ACTOR
from tests.support import metrics_of, result_of, saved_state

SMALL = [
    "--image_size=8",
    "--actor_width=8",
    "--batch_size=8",
    "--eval_every=0",
    "--learning_rate=0.005",
]
DISCS = [*SMALL, "--brush=disc", "--strokes_per_step=2", "--num_envs=8", "--replay_size=64"]


def run(folder, *flags):
    assert paint.main([f"--logdir={folder}", *flags]) == 0


@pytest.fixture
def pictures(tmp_path):
    """One bright square on black in each."""
    folder = tmp_path / "pictures"
    folder.mkdir()
    for index, (row, column) in enumerate(np.ndindex(6, 6)):
        pixels = np.zeros((8, 8, 3), np.uint8)
        pixels[row : row + 3, column : column + 3] = 255, 200, 7 * index
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return f"--data={folder}"


def test_a_trained_agent_beats_every_baseline(tmp_path, pictures):
    run(tmp_path / "run", *DISCS, pictures, "--episode_length=2", "--steps=200", "--primed=0.2")
    result = result_of(tmp_path / "run")
    baselines = [result[f"{name}_mse"] for name in ("blank", "random_strokes", "flat_fill")]
    assert result["mse"] < min(baselines) / 2


@pytest.mark.slow
def test_pretraining_beats_a_constant_and_saves_its_actor(tmp_path, capsys):
    flags = ["--flagfile=paint_pretrain.cfg", *SMALL, "--batch_size=32"]
    run(tmp_path, *flags, "--steps=200")
    result = result_of(tmp_path)
    assert result["constant_guess_mse"] == pytest.approx(0.0675, rel=0.05) and result["mse"] < 0.025
    again = [f"--logdir={tmp_path / 'again'}", *flags, f"--actor={tmp_path}", "--steps=0"]
    assert paint.main(again) == 0 and result_of(tmp_path / "again")["mse"] == result["mse"]
    assert paint.main([*again, "--brush=disc"]) == 2
    assert "needs --brush=rectangle" in capsys.readouterr().err


@pytest.mark.slow
def test_a_renderer_is_learned_from_nothing_and_serves_an_adversarial_run(tmp_path, pictures):
    run(tmp_path / "renderer", *DISCS, "--mode=renderer", "--steps=400", "--learning_rate=0.002")
    result = result_of(tmp_path / "renderer")
    assert result["analytic_mse"] < 0.003 and result["mse"] < result["blank_mse"] / 2
    flags = [*DISCS, pictures, f"--renderer={tmp_path / 'renderer'}", "--reward=adversarial"]
    flags += [
        "--episode_length=1",
        "--updates_per_episode=2",
        "--action_noise=0.1",
        "--batch_size=2",
    ]
    run(tmp_path / "run", *flags, "--steps=5")
    assert np.isfinite([float(x) for x in metrics_of(tmp_path / "run")[-1].values() if x]).all()
    assert any("discriminator" in name for name in saved_state(tmp_path / "run"))


@pytest.mark.slow
def test_the_resnets_train_and_paint(tmp_path, pictures):
    flags = [*DISCS, pictures, "--painter_networks=resnet", "--actor_width=4", "--episode_length=2"]
    run(tmp_path / "run", *flags, "--steps=3")
    state = saved_state(tmp_path / "run")
    counts = [x for name, x in state.items() if name.startswith("actor") and "num_updates" in name]
    # The stem, two convolutions in each of eight blocks, and a shortcut in each of four stages.
    assert counts == [3] * 21
    assert all(x.any() for name, x in state.items() if name.endswith("output/gain"))
    image = f"--image={tmp_path / 'pictures/0.png'}"
    run(tmp_path / "painting", image, f"--actor={tmp_path / 'run'}", "--strokes=4", "--refine=0")
    assert (tmp_path / "painting/painting.svg").exists()


class Bar(Disc):
    """A disc that is placed by two rows, and no column."""

    fields = ("top_row", "side_row", "width")


def brightness(images):
    return tf.numpy_function(lambda x: x.sum(-1), [images], tf.float32)


@pytest.mark.slow
def test_a_users_brush_and_numpy_mask_train_and_paint_within_their_width(tmp_path, pictures):
    flags = [*DISCS, f"--brush={__name__}:Bar", f"--mask={__name__}:brightness", "--mask_input"]
    flags += ["--widths=0.25", "--episode_length=1", "--steps=2"]
    run(tmp_path / "a", *flags, "--mode=pretrain")
    run(tmp_path / "b", *flags, pictures, "--reward=cm", f"--actor={tmp_path / 'a'}")
    painting, _ = paint_picture(np.full((8, 8, 3), 255, np.uint8), 4, actor=tmp_path / "b")
    assert painting.strokes[:, 2].max() == pytest.approx(0.25)


@pytest.mark.slow
def test_the_shipped_actor_paints_a_picture_of_any_size(tmp_path):
    assert SHIPPED_ACTOR.stat().st_size < 5e6
    image = Image.fromarray(skimage.data.astronaut()[:250, 100:]).resize((83, 51))
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "photo.PNG", exif=exif)
    errors = []
    for refine in (0, 5):
        run(tmp_path, f"--image={tmp_path / 'photo.PNG'}", "--strokes=150", f"--refine={refine}")
        with Image.open(tmp_path / "painting.png") as canvas:
            errors.append(np.mean((np.asarray(canvas) / 255 - np.asarray(image) / 255) ** 2))
    assert errors[1] < errors[0] < np.var(np.asarray(image) / 255, (0, 1)).mean() / 4
    result = result_of(tmp_path)
    assert result["mse"] == pytest.approx(errors[1]) and 100 < result["strokes"] <= 150
    assert (tmp_path / "painting.svg").read_text().count("<path") == result["strokes"]
    assert len((tmp_path / "painting.csv").read_text().splitlines()) == result["strokes"] + 1
    with Image.open(tmp_path / "painting.gif") as film:
        assert film.n_frames > 20
    image.save(tmp_path / "other.png")
    assert paint.main([f"--logdir={tmp_path}", f"--image={tmp_path / 'other.png'}"]) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--image=missing.jpg"], "cannot read missing.jpg"),
        (["--image=painting.png", "--actor=painting.png"], "cannot read the actor"),
        (["--image=painting.png", "--brush=disc"], "--brush=disc is for training"),
        (["--image=painting.png"], "would replace it"),
        (["--image_size=12"], "multiple of 8"),
        (["--brush=felt", "--mode=pretrain"], "expected curve"),
        (["--image_size=256", "--batch_size=4096"], "GiB of memory"),
    ],
)
def test_mistakes_give_one_message(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (2, 2)).save("painting.png")
    assert paint.main(["--logdir=.", *flags]) == 2
    assert message in capsys.readouterr().err
