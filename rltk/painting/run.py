"""What `experiments.paint` does."""

import contextlib
import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rltk.data import load_pictures, read_picture
from rltk.data.pictures import default_pictures
from rltk.errors import UserError, collecting_warnings, warn
from rltk.files import atomic_file, user_path, write_text
from rltk.memory import require_memory
from rltk.ownership import NotOurs, free_path
from rltk.painting import Painting
from rltk.painting.ddpg_job import PaintingJob
from rltk.painting.easel import Easel
from rltk.painting.files import SHIPPED_ACTOR
from rltk.painting.picture import Studio
from rltk.painting.rewards import MASKED_REWARDS
from rltk.painting.settings import PaintSettings, PictureSettings
from rltk.painting.strokes import as_bytes
from rltk.painting.supervised_jobs import PretrainingJob, RendererJob
from rltk.reports.animation import GifRecorder
from rltk.runs.folder import claim_folder, clear_leftovers, require_empty, require_room
from rltk.runs.job import Job
from rltk.runs.loop import run_job
from rltk.settings import RunSettings, format_flags
from rltk.settings.resuming import read_stored_flags, resumed
from rltk.tables import format_csv

_PRODUCTS = tuple(f"painting.{suffix}" for suffix in ("png", "svg", "gif", "csv"))
_GIF_SIDE, _GIF_FRAMES, _GIF_RATE, _GIF_HOLD = 384, 60, 10, 20


@collecting_warnings()
def train_painter(
    run: RunSettings, settings: PaintSettings, picture: PictureSettings | None = None
) -> dict[str, Any]:
    """Trains as `settings.mode` says, from `picture.actor` if there is one. Returns result.json."""
    run, settings, picture = resumed(run, settings, picture or PictureSettings())
    if settings.mode == "ddpg":
        settings = dataclasses.replace(settings, data=settings.data or default_pictures())
    if settings.mask != "edges" and not (settings.mask_input or settings.reward in MASKED_REWARDS):
        warn("--mask does nothing without --mask_input or --reward=cm|cml1")
    # A rough bound: some hundred float32 planes for each stroke.
    planes = 100 * settings.strokes_per_step * max(settings.batch_size, settings.num_envs)
    if settings.painter_networks == "resnet":
        planes += 10 * settings.actor_width * max(settings.batch_size, settings.num_envs)
        # Two networks, each with its slow copy, its gradient and Adam's two moments.
        weights = 2 * 5 * 2_800 * settings.actor_width**2
        require_memory("the ResNets", 4 * weights, "lower --actor_width")
    require_memory(
        "a step",
        4 * planes * settings.image_size**2,
        "lower --image_size, --batch_size or --num_envs",
    )

    def make_job() -> Job:
        if settings.mode == "renderer":
            return RendererJob(settings, run.seed)
        if settings.mode == "pretrain":
            return PretrainingJob(settings, run.seed, picture.actor)
        images = load_pictures(settings.data, settings.image_size, settings.data_dir)
        return PaintingJob(images, settings, run.seed, picture.actor)

    return run_job("paint", make_job, run, [settings, picture])


def paint_file(
    run: RunSettings, picture: PictureSettings, saliency_weights: str = ""
) -> dict[str, Any]:
    """Paints `picture.image` into `run.logdir`: painting.png, .svg, .gif and .csv."""
    started, source = time.perf_counter(), user_path(picture.image)
    actor = user_path(picture.actor) if picture.actor else SHIPPED_ACTOR
    with contextlib.ExitStack() as stack:
        warnings = stack.enter_context(collecting_warnings())
        image = read_picture(source)
        require_memory("the picture", 16 * image.size, "use a smaller --image")
        studio = Studio(actor, picture.refine, run.threads, saliency_weights)
        stack.enter_context(contextlib.closing(studio))
        folder = stack.enter_context(claim_folder(run.logdir, "paint"))
        if any((folder / name).exists() and source.samefile(folder / name) for name in _PRODUCTS):
            raise UserError(f"painting {source} would replace it; choose another --logdir")
        if not (is_repeat := _picture_in(folder) == picture.image):
            require_empty(folder, ["policy", "checkpoints", *_PRODUCTS])
        require_room(folder, _PRODUCTS, resuming=is_repeat)
        write_text(folder / "flags.cfg", format_flags(run, picture))
        painting = studio.paint(image, picture.strokes)
        try:
            require_room(folder, _PRODUCTS, resuming=True)
        except NotOurs:
            # No checkpoint holds the strokes, so stopping now would lose them.
            folder = free_path(folder / "painting")
            warn(f"a file that rltk did not write is in the way, so the painting is in {folder}")
            write_text(folder / "flags.cfg", format_flags(run, picture))
        clear_leftovers(folder)
        error = _save(studio.easel, painting, image, folder)
        result: dict[str, Any] = {"strokes": len(painting.strokes), "mse": error}
        result |= {"refine": picture.refine, "seconds": time.perf_counter() - started}
        result["warnings"] = list(warnings)
        write_text(folder / "result.json", json.dumps(result, indent=2) + "\n")
    print(f"Painted {folder / 'painting.png'} in {result['strokes']:,} strokes: mse {error:.4g}")
    return result


def _save(easel: Easel, painting: Painting, image: np.ndarray, folder: Path) -> float:
    """Writes the painting's files and metrics.csv. Returns its mean squared error."""
    canvas = as_bytes(easel.draw(painting))
    with atomic_file(folder / "painting.png") as file:
        Image.fromarray(canvas).save(file, "PNG")
    write_text(folder / "painting.svg", painting.to_svg())
    write_text(folder / "painting.csv", painting.to_csv())
    _film(easel, painting, folder / "painting.gif")
    error = float(np.square(canvas.astype(np.float32) - image).mean(dtype=np.float64) / 255**2)
    row = [len(painting.strokes), error]
    write_text(folder / "metrics.csv", format_csv(["step", "mse"], [row]))
    return error


def _picture_in(folder: Path) -> str | None:
    """The `--image` that rltk last painted in `folder`. A user's own flagfile does not count."""
    flags = read_stored_flags(folder)
    return flags.get("image") if "log_every" in flags else None


def _film(easel: Easel, painting: Painting, path: Path) -> None:
    """Early strokes change the most, so they get the most frames."""
    recorder = GifRecorder(_GIF_RATE)
    shown = set(np.geomspace(1, len(painting.strokes) + 1, _GIF_FRAMES).astype(int) - 1)
    zoom = _GIF_SIDE / max(painting.height, painting.width)
    for index, canvas in enumerate(easel.progress(painting, zoom)):
        if index in shown:
            recorder.add(as_bytes(canvas))
    for _ in range(_GIF_HOLD):
        recorder.add(as_bytes(canvas))
    recorder.save(path)
