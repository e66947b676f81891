# SPDX-License-Identifier: Apache-2.0
"""Models: ONNX files with their card inside."""

from k4dnnreco.models.model import CARD_KEY, CARD_VERSION, Model

__all__ = ["CARD_KEY", "CARD_VERSION", "Model"]
