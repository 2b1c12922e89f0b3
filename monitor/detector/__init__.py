"""Runs the signals, the activity model and the incidents over one server's events."""

from monitor.detector.detector import Detector

__all__ = ["Detector"]
