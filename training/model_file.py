# SPDX-License-Identifier: Apache-2.0
"""What all trained models share: the head of their card."""

import json
import subprocess
from pathlib import Path
from typing import Any

import onnx

from k4dnnreco import __version__
from k4dnnreco.models import CARD_KEY, CARD_VERSION, checksum


def card_head(task: str) -> dict[str, Any]:
    """The commit is None outside a checkout of this project."""
    commit = subprocess.run(
        "git ls-files --error-unmatch model_file.py >/dev/null && git describe --always --dirty",
        shell=True,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )
    return {
        "format_version": CARD_VERSION,
        "task": task,
        "version": __version__,
        "commit": commit.stdout.strip() or None,
    }


def save(proto: onnx.ModelProto, card: dict[str, Any], path: Path) -> None:
    """Protobuf writes fields in the order of their numbers, so the card follows the graph."""
    del proto.metadata_props[:]
    card = card | checksum(proto.SerializeToString())
    onnx.helper.set_model_props(proto, {CARD_KEY: json.dumps(card, indent=1)})
    onnx.save(proto, path, format="protobuf")
