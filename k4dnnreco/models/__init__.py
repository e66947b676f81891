# SPDX-License-Identifier: Apache-2.0
"""Models: ONNX files with their card inside."""

from k4dnnreco.models.model import CARD_KEY, CARD_VERSION, Limits, Model, Names, checksum

__all__ = ["CARD_KEY", "CARD_VERSION", "Limits", "Model", "Names", "checksum"]
