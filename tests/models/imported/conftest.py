import os
import warnings
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from ultralytics import YOLO

from testkit.checkpoints import train_checkpoint


@pytest.fixture(scope="module", autouse=True)
def undo_ultralytics():
    """Its trainer and predictor change the environment and PyTorch's threads."""
    threads = torch.get_num_threads()
    with patch.dict(os.environ):
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return train_checkpoint("yolo11n.yaml", tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="session")
def segmenter(tmp_path_factory):
    return train_checkpoint("yolo26n-seg.yaml", tmp_path_factory.mktemp("segmenter"))


@pytest.fixture(scope="session")
def end_to_end_onnx(segmenter):
    with warnings.catch_warnings(action="ignore"):
        return Path(YOLO(segmenter).export(format="onnx", simplify=False, nms=False))
