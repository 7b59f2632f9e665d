"""Package definition. Tool settings are in pyproject.toml."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "rltk/__init__.py").read_text("utf-8"))[0]
ATARI = ["ale-py>=0.11", "opencv-python-headless>=4.10.0.84"]
DATA = ["mlxtend>=0.23", "scikit-image>=0.24", "scikit-learn>=1.5"]
# rltk uses private names of Ray, TensorFlow and Sonnet. Raise a bound once the tests pass on it.
RAY = ["ray[tune]>=2.50,<2.62"]
ONNX = ["onnxruntime>=1.32", "tf2onnx>=1.17"]
TFLITE = ["ai-edge-litert>=2.4"]
VIDEO = ["av>=18.1"]
MINARI = ["minari[hdf5]>=0.6"]
SALIENCY = ["huggingface-hub>=0.24", "safetensors>=0.4"]

setup(
    name="rltk",
    version=VERSION,
    description="Reinforcement learning in TensorFlow 1.x graph style, on today's TensorFlow",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["rltk", "rltk.*", "experiments"]),
    package_data={
        "rltk": ["py.typed", "*/*.pyi", "painting/*.npz"],
        "experiments": ["flags/*.cfg"],
    },
    install_requires=[
        "absl-py>=2.3",
        "chardet>=7.8",
        "dm-sonnet>=2.0.2,<2.1",
        "filelock>=3.12",
        "gymnasium>=1.1",
        "lazy-loader>=0.4",
        "matplotlib>=3.9",
        # TensorFlow 2.22 accepts NumPy 1.26 and 2.6, but crashes on the one and cannot load with
        # the other.
        "numpy>=2.0,<2.6",
        "pillow>=10.1",
        "psutil>=6.0",
        # TensorFlow Probability imports distutils, which later Pythons get from setuptools.
        'setuptools; python_version >= "3.12"',
        "tensorboard>=2.20",
        # XLA in 2.20 aborts on some fused loops, and in 2.21 cannot compile the painter.
        "tensorflow>=2.22,<2.23",
        "tensorflow-probability>=0.25",
        "tf-keras>=2.22,<2.23",
        "tqdm>=4.66",
    ],
    extras_require={
        "render": ["gymnasium[classic-control]"],
        "data": DATA,
        "ray": RAY,
        "saliency": SALIENCY,
        "onnx": ONNX,
        "tflite": TFLITE,
        "video": VIDEO,
        "atari": ATARI,
        "minatar": ["minatar>=1.0.15"],
        "minari": MINARI,
        "mujoco": ["gymnasium[mujoco]"],
        "box2d": ["gymnasium[box2d]"],
        "test": [
            *ATARI,
            *DATA,
            *MINARI,
            *ONNX,
            *RAY,
            *SALIENCY,
            *TFLITE,
            *VIDEO,
            "gymnasium[classic-control]",
            "hypothesis",
            "minatar>=1.0.15",
            "pytest",
            "pytest-xdist",
            "resvg-py",
        ],
        "docs": [
            "latex2mathml>=3.77",
            # MkDocs 2 has no plugins.
            "mkdocs>=1.6,<2",
            "mkdocs-material>=9.7",
            "mkdocstrings[python]>=1.0",
            # mkdocstrings wraps long signatures with it.
            "ruff",
        ],
        "lint": ["import-linter>=2.18", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["rltk = rltk.__main__:main"]},
)
