# SPDX-License-Identifier: Apache-2.0
"""Loading and running a model."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.typed import typed

CARD_KEY, CARD_VERSION = "k4dnnreco", 1  #: the card is JSON under this key of the ONNX metadata
SHIPPED = Path(__file__).parent
Names = tuple[str, ...]
Limits = tuple[float, float]


def checksum(network: bytes) -> dict[str, Any]:
    """The card's keys for the start of the file, up to the card itself."""
    return {"network_bytes": len(network), "network_sha256": hashlib.sha256(network).hexdigest()}


def open_session(content: bytes, path: Path) -> Any:
    """On one CPU thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every input shape
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base
        raise RecoError(f"{path} is not a readable ONNX model: {error}") from error


class Model:
    """A network with the card that says how and where to use it.

    `required` has the type of each key that the task needs of the card.
    """

    def __init__(self, name_or_path: str, task: str, required: Mapping[str, Any]) -> None:
        shipped = {path.stem: path for path in SHIPPED.glob("*.onnx")}
        path = shipped.get(name_or_path, Path(name_or_path).expanduser())
        if not path.is_file():
            raise RecoError(
                f"{name_or_path!r} is neither a model that we ship nor a file. "
                + suggest(name_or_path, shipped)
            )
        self.path, content = path, path.read_bytes()
        self.name, self.sha256 = path.stem, hashlib.sha256(content).hexdigest()
        self._session = open_session(content, path)
        try:
            text = self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY, "{}")
            self.card: dict[str, Any] = dict(json.loads(text))
        except (ValueError, TypeError) as error:
            raise RecoError(f"the card of {path} is not readable: {error}") from error
        if not self.card:
            raise RecoError(
                f"{path} has no k4dnnreco model card. A tagger from weaver needs its Preprocessing"
            )
        if (version := self.card.get("format_version")) != CARD_VERSION:
            raise RecoError(
                f"{path} has card version {version}; this k4dnnreco reads {CARD_VERSION}"
            )
        if self.card.get("task") != task:
            raise RecoError(f"{path} is a model for {self.card.get('task')}, not for {task}")
        required = {**required, "detectors": Names, "network_bytes": int, "network_sha256": str}
        if missing := [key for key in required if key not in self.card]:
            raise RecoError(f"the card of {path} lacks {', '.join(missing)}")
        try:
            for key, wanted in required.items():
                typed(self.card[key], wanted, key)
        except ValueError as error:
            raise RecoError(f"the card of {path} is damaged: {error}") from error
        if not checksum(content[: self.card["network_bytes"]]).items() <= self.card.items():
            raise RecoError(f"{path} is damaged: its network does not match its card's checksum")

    @property
    def provenance(self) -> dict[str, str]:
        return {"model": self.name, "model_sha256": self.sha256}

    def misfit(self, detector: str | None) -> list[str]:
        """A warning, if it was not trained for this detector."""
        if detector in self.card["detectors"]:
            return []
        return [
            f"{self.name} was trained for {', '.join(self.card['detectors'])}, not for "
            f"{detector or 'this detector'}: it is not validated here"
        ]

    def __call__(self, **inputs: Array) -> Array:
        output: Array = self._session.run(None, inputs)[0]
        return output
