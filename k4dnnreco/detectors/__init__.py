# SPDX-License-Identifier: Apache-2.0
"""Detectors as data: one TOML file each, and how to tell which one made a file."""

from k4dnnreco.detectors.description import Beams, Detector, known_detectors, load_detector
from k4dnnreco.detectors.identify import identify

__all__ = ["Beams", "Detector", "identify", "known_detectors", "load_detector"]
